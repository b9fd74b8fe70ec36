# A small Faster R-CNN on shrunken pictures. Every recipe but paper shares it.
d2_config: fast
backbone: resnet18.tv_in1k
one_stage_channels: 64
long_side: 640
short_side: 640
bone_pixels: 56
window: 192
schedule:
  steps: ${if_phantom:350,1300}
  batch_size: 4
  optimizer: adamw
  learning_rate: 7.0e-4
  weight_decay: 0.05
  cosine: true
augmentation:
  vertical_flip: 0.2
  transpose: 0.2
  brightness: 0.1
  rotation: 30
