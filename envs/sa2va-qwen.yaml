# Sa2VA on Qwen2.5-VL and Qwen3-VL.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - torch==2.7.1
      - torchvision==0.22.1
      - transformers==4.57.1
      - accelerate==1.9.0
      - qwen-vl-utils==0.0.14
      # What a job imports.
      - av==15.1.0
      - huggingface_hub==0.36.2
      - msgspec==0.19.0
      - numpy==2.2.6
      - pillow==11.3.0
      - pycocotools==2.0.10
      - pydantic==2.11.7
      - pyyaml==6.0.3
      - rasterio==1.4.3
      - tqdm==4.67.1
      - zlib-ng==1.1.0
