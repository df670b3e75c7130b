# The three papers' tables, from nothing. docs/reproduce.md says what this needs.
#
#   snakemake --cores all --configfile config/paper.yaml
#   snakemake --cores all --configfile config/paper.yaml --config only=Qwen2-VL-7B,choice
#   snakemake --cores all --configfile config/paper.yaml --config skip=GPT-4o
#
# Each model runs on the benchmarks where its paper has it. `gpus` counts cards of 80 GB.
protocol: published

datasets:
  - {name: dynamicvl, benchmark: dynamicvl, skip_broken: true}
  - {name: choice, benchmark: choice, skip_broken: true}
  - {name: dynbench, benchmark: dynbench, skip_broken: true}

judges:
  - {name: judge, backend: openai, model: gpt-6-luna, reasoning: true}  # the release has gpt-4.1-mini

models:
  # OpenAI has retired the papers' own models, or ends them on 2027-01-14. This is the successor that it names.
  - {name: GPT-6-Luna, backend: openai, model: gpt-6-luna, reasoning: true, group: 'general, closed', datasets: [dynamicvl, choice]}

  # DynamicVL
  - name: Qwen2.5-VL-32B
    backend: vllm
    model: Qwen/Qwen2.5-VL-32B-Instruct
    group: general, open
    datasets: [dynamicvl, dynbench]
    boxes: resized_pixels
    max_failed: 700
    gpus: 2
  - name: Qwen2.5-VL-72B
    backend: vllm
    model: Qwen/Qwen2.5-VL-72B-Instruct
    group: general, open
    datasets: [dynamicvl]
    boxes: resized_pixels
    gpus: 4
  # The examples of the release's README. Azure keeps GPT-4o for longer; `model` is your deployment's name.
  - {name: GPT-4o, backend: azure, model: gpt-4o, group: 'general, closed', datasets: [dynamicvl]}
  - name: Qwen2.5-VL-3B
    backend: vllm
    model: Qwen/Qwen2.5-VL-3B-Instruct
    group: general, open
    datasets: [dynamicvl]
    boxes: resized_pixels
    gpus: 1
  - name: LLaVA-OneVision-7B
    backend: vllm
    model: llava-hf/llava-onevision-qwen2-7b-ov-hf
    group: general, open
    datasets: [dynamicvl]
    boxes: thousandths
    gpus: 1
  - name: InternVL3-78B
    backend: vllm
    model: OpenGVLab/InternVL3-78B
    group: general, open
    trust_remote_code: true
    datasets: [dynamicvl]
    boxes: thousandths
    max_new_tokens: 4096  # the release's 8,192 and ten tiled images would not fit its context
    gpus: 4

  # CHOICE. Its prompt names no scale for boxes, so each model answers on the one that it was trained on.
  - name: Qwen2-VL-7B
    backend: vllm
    model: Qwen/Qwen2-VL-7B-Instruct
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 1
  - name: Qwen2-VL-72B
    backend: vllm
    model: Qwen/Qwen2-VL-72B-Instruct
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 4
  - name: Ovis1.6-Gemma2-9B
    backend: vllm
    model: AIDC-AI/Ovis1.6-Gemma2-9B
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 1
    trust_remote_code: true
  - name: InternVL2-8B
    backend: vllm
    model: OpenGVLab/InternVL2-8B
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 1
    trust_remote_code: true
  - name: InternVL2-26B
    backend: vllm
    model: OpenGVLab/InternVL2-26B
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 1
    trust_remote_code: true
  - name: InternVL2-40B
    backend: vllm
    model: OpenGVLab/InternVL2-40B
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 2
    trust_remote_code: true
  - name: LLaVA-1.6-7B
    backend: vllm
    model: llava-hf/llava-v1.6-vicuna-7b-hf
    group: general, open
    datasets: [choice]
    boxes: unit
    gpus: 1
  - name: LLaVA-1.6-13B
    backend: vllm
    model: llava-hf/llava-v1.6-vicuna-13b-hf
    group: general, open
    datasets: [choice]
    boxes: unit
    gpus: 1
  - name: Llama3.2-11B
    backend: transformers
    model: meta-llama/Llama-3.2-11B-Vision-Instruct  # gated; vLLM has dropped it
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 1
  - name: GLM-4V-9B
    backend: vllm
    model: zai-org/glm-4v-9b
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 1
    trust_remote_code: true
    options: {hf_overrides: {architectures: [GLM4VForCausalLM]}}
  - name: DeepSeek-VL-7B
    backend: transformers
    model: deepseek-community/deepseek-vl-7b-chat  # transformers' own conversion
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 1
  - name: MiniCPM-V-2.5
    backend: vllm
    model: openbmb/MiniCPM-Llama3-V-2_5
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 1
    trust_remote_code: true
  - name: Phi3-Vision
    backend: vllm
    model: microsoft/Phi-3-vision-128k-instruct
    group: general, open
    datasets: [choice]
    boxes: thousandths
    gpus: 1
    trust_remote_code: true
  - name: Molmo-7B-D
    backend: vllm
    model: allenai/Molmo-7B-D-0924
    group: general, open
    datasets: [choice]
    boxes: percent
    gpus: 1
    trust_remote_code: true
  - name: RemoteCLIP
    backend: clip
    model: chendelong/RemoteCLIP
    group: remote sensing
    datasets: [choice]
    weights: RemoteCLIP-ViT-B-32.pt
    architecture: ViT-B-32
    gpus: 1
  - name: GeoRSCLIP
    backend: clip
    model: Zilun/GeoRSCLIP
    group: remote sensing
    datasets: [choice]
    weights: ckpt/RS5M_ViT-B-32.pt
    architecture: ViT-B-32-quickgelu
    gpus: 1

  # Dyn-Bench, one size of each family. The release sends up to 3,199 frames, and scores 0 where they do not fit.
  # `max_failed` does the same for up to a tenth of the questions. Models with a short context get 64 frames.
  - name: InternVL3-8B
    backend: vllm
    model: OpenGVLab/InternVL3-8B
    group: general, open
    datasets: [dynbench]
    boxes: thousandths
    frames: 64
    gpus: 1
    trust_remote_code: true
  - name: InternVL3.5-8B
    backend: vllm
    model: OpenGVLab/InternVL3_5-8B
    group: general, open
    datasets: [dynbench]
    boxes: thousandths
    frames: 64
    gpus: 1
    trust_remote_code: true
  - name: Qwen2.5-VL-7B
    backend: vllm
    model: Qwen/Qwen2.5-VL-7B-Instruct
    group: general, open
    datasets: [dynamicvl, dynbench]
    boxes: resized_pixels
    max_failed: 700
    gpus: 1
  - name: Qwen3-VL-8B
    backend: vllm
    model: Qwen/Qwen3-VL-8B-Instruct
    group: general, open
    datasets: [dynbench]
    boxes: thousandths
    gpus: 1
  - name: Qwen3-VL-235B-A22B
    backend: vllm
    model: Qwen/Qwen3-VL-235B-A22B-Instruct
    group: general, open
    datasets: [dynbench]
    boxes: thousandths
    gpus: 8
    published_as: Qwen3-VL-235B
  - name: LLaVA-OneVision-1.5-4B
    backend: transformers
    model: Deep-VLM/LLaVA-OneVision-1.5-4B-Instruct-hf  # the conversion that transformers names
    group: general, open
    datasets: [dynbench]
    boxes: thousandths
    frames: 64
    gpus: 1
  - name: SpaceR-SFT-7B
    backend: vllm
    model: RUBBISHLIKE/SpaceR-SFT-7B
    group: spatial
    datasets: [dynbench]
    boxes: resized_pixels
    max_failed: 700
    gpus: 1
  - name: VST-7B-RL
    backend: vllm
    model: rayruiyang/VST-7B-RL
    group: spatial
    datasets: [dynbench]
    boxes: resized_pixels
    max_failed: 700
    gpus: 1
  - name: Spatial-SSRL-7B
    backend: vllm
    model: internlm/Spatial-SSRL-7B
    group: spatial
    datasets: [dynbench]
    boxes: resized_pixels
    max_failed: 700
    gpus: 1
  - name: SpatialLadder-3B
    backend: vllm
    model: hongxingli/SpatialLadder-3B
    group: spatial
    datasets: [dynbench]
    boxes: resized_pixels
    max_failed: 700
    gpus: 1
  - name: Sa2VA-8B
    backend: sa2va
    model: ByteDance/Sa2VA-8B
    group: region-level
    datasets: [dynbench]
    gpus: 1
    shards: 8
    trust_remote_code: true
  - name: Sa2VA-InternVL3-8B
    backend: sa2va
    model: ByteDance/Sa2VA-InternVL3-8B
    group: region-level
    datasets: [dynbench]
    gpus: 1
    shards: 8
    trust_remote_code: true
  - name: Sa2VA-Qwen2_5-VL-7B
    backend: sa2va
    model: ByteDance/Sa2VA-Qwen2_5-VL-7B
    group: region-level
    datasets: [dynbench]
    gpus: 1
    shards: 8
    trust_remote_code: true
  - name: Sa2VA-Qwen3-VL-4B
    backend: sa2va
    model: ByteDance/Sa2VA-Qwen3-VL-4B
    group: region-level
    datasets: [dynbench]
    gpus: 1
    shards: 8
    trust_remote_code: true
  - name: UniPixel-7B
    backend: unipixel
    model: PolyU-ChenLab/UniPixel-7B
    group: region-level
    datasets: [dynbench]
    checkout: UniPixel  # git clone https://github.com/PolyU-ChenLab/UniPixel
    max_failed: 700
    gpus: 1
    shards: 8

  # No back end can load the papers' other models; docs/reproduce.md names them. Run one with its own code, and
  # add its outputs under the paper's name for it:
  # - {name: GeoChat, backend: predictions, path: predictions/GeoChat, datasets: [choice], boxes: percent}
