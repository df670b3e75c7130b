# Sa2VA on InternVL, with the transformers that its authors pin.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - torch==2.7.1
      - torchvision==0.22.1
      - transformers==4.49.0
      - accelerate==1.9.0
      - einops==0.8.1
      - peft==0.11.1
      - protobuf==5.29.5
      - sentencepiece==0.2.0
      - timm==1.0.17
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
