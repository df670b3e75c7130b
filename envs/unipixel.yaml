# What UniPixel's checkout imports. The model's `checkout` setting says where that is.
channels:
  - conda-forge
dependencies:
  - python=3.11
  # nncore brings an OpenCV that links to these.
  - libgl
  - libglib
  - pip
  - pip:
      - torch==2.7.1
      - torchvision==0.22.1
      - transformers==4.53.3
      - accelerate==1.9.0
      - decord==0.6.0
      - hydra-core==1.3.2
      - imageio==2.37.0
      - iopath==0.1.10
      - matplotlib==3.10.5
      - nncore==0.4.7
      - pandas==2.3.1
      - peft==0.17.0
      - pysrt==1.1.2
      - scikit-image==0.25.2
      - tensordict==0.9.1
      - termplotlib==0.3.9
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
