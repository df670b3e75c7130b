# The demo: small models on generated data. It is used only when you give no config of your own.
# Every setting is in README.md beside this file.
datasets:
  - name: demo-dynamicvl
    benchmark: dynamicvl
    generate: {count: 2, dates: 3}
    limit: 2
  - name: demo-choice
    benchmark: choice
    generate: {count: 1}
  - name: demo-dynbench
    benchmark: dynbench
    generate: {count: 1, frames: 4, objects: 2}

models:
  - name: smolvlm2
    backend: transformers
    model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
    processor: {do_image_splitting: false}
    max_new_tokens: {choice: 32, box: 40, mask: 40, text: 48}
    segmenter: facebook/sam2.1-hiera-tiny
    # A model this small cannot place a box. Shown one, it repeats it, which at least gives SAM 2 work to do.
    prompts:
      mask_boxes: &example "{question}\nGive its box as four numbers from 0 to 1000, such as [200, 400, 500, 750]."
      track_box: *example

judges:
  - name: smollm2
    backend: transformers
    model: HuggingFaceTB/SmolLM2-135M-Instruct
