defaults:
  - command
  - _self_

part: null # finder or stage2
images: null # the unpacked FracAtlas download, with dataset.csv and images/
out: null # the folder to write; a stopped training goes on from its checkpoint there
train: true # false scores the weights that ship, and writes nothing

finder:
  steps: 7600
  seed: 0
  phantoms: 600 # drawn wrists that join the radiographs
  scored: held_out # or validation, to choose a threshold

stage2:
  hold_out: false # true leaves out a quarter of the images, scores on those, and writes no bundle
  seed: 0
  weights: pretrained # ResNet-18's: or a file, or random
  crop:
    size: 128
    margin: 0.1
    clahe_clip: null
    local_contrast: true
  shares: # of the training crops
    fracture: 0.36
    fractured_wrist: 0.1
    healthy_wrist: 0.22
    beside_fracture: 0.12
    anywhere: 0.2
  degradation:
    gamma: 0.5
    blur: 1.0
    sharpen: 2.5
    noise: 0.02
    resolution: 0.65
  schedule:
    steps: 4800
    batch_size: 24
    optimizer: adamw
    learning_rate: 2.0e-3
    weight_decay: 0.05
    cosine: true
    backbone_rate: 0.15
    clip_norm: 1.0

hydra:
  help:
    header: Rebuild the weights that ship in the package.
