# Trains a change detector on drawn towns and scores it on towns that it has not seen. It needs no GPU.
#   snakemake --cores all results/tables/main.csv --configfile config/examples/change_detection.yaml
datasets:
  - name: towns-train
    benchmark: dynamicvl
    split: train
    subsets: [SCD-Adjacent, SCD-Endpoints]
    generate: {seed: 0, count: 48}
  - name: towns
    benchmark: dynamicvl
    subsets: [Referring, SCD-Adjacent, SCD-Endpoints]
    generate: {seed: 0, count: 12}

models:
  - name: dinov2-small-dpt
    backend: change_detector
    model: facebook/dinov2-small
    train: towns-train
    # Sized for a CPU: small crops, a narrow head, and the encoder's first four layers, frozen.
    steps: 400
    crop_pixels: 112
    head_channels: 32
    learning_rate: 0.003
    encoder_layers: 4
    encoder_learning_rate: 0
    save_every: 50
