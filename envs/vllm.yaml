# vLLM pins its own torch and transformers, so it cannot share the workflow's environment.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - vllm==0.33.0
      # What a job imports beside it:
      - av
      - huggingface_hub
      - msgspec
      - num2words # for SmolVLM's processor
      - numpy
      - pillow
      - psutil
      - pycocotools
      - pydantic
      - pyyaml
      - rasterio
      - tensorflow-cpu # Molmo's processor does not load without it
      - tqdm
      - zlib-ng
