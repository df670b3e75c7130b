# What each aid gains, and whether the model looks at all; see docs/aids.md.
#   snakemake --cores all results/tables/ablation.md results/tables/validity.md \
#     --configfile config/examples/ablation.yaml
# For your own data, add a second file with a `datasets:` list after this one.
datasets:
  - name: demo-dynbench
    benchmark: dynbench
    generate: {count: 2, frames: 8, objects: 2}

models:
  # Rows are paired where all their other settings agree, so each one starts from this.
  - &plain
    name: plain
    backend: transformers
    model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
    processor: {do_image_splitting: false}
    frames: 3
    max_new_tokens: {choice: 12, text: 40}
  - {<<: *plain, name: circular, circular: true}
  - {<<: *plain, name: blind, blind: true}
  - {<<: *plain, name: shuffled, shuffle_frames: true}
  - {<<: *plain, name: cot, aids: [cot], cot_tokens: 64}
  - {<<: *plain, name: caption, aids: [caption]}
  # For a model that can draw boxes, `segmenter: facebook/sam2.1-hiera-tiny` can replace `masks_from: truth`.
  - {<<: *plain, name: masks, aids: [masks], masks_from: truth}
  - {<<: *plain, name: masks-only, aids: [masks_only], masks_from: truth}
  - {<<: *plain, name: map, aids: [cognitive_map], masks_from: truth}
