# @package _global_
# The paper's architecture on a light backbone, with angled anchors.
# ${if_phantom:A,B} is A on the built-in cohort, and B whenever data= is given.
defaults:
  - paper
  - _self_

recipe: fast

stage1:
  d2_config: fast
  backbone: resnet18.tv_in1k
  one_stage_channels: 64
  long_side: 640
  short_side: 640
  bone_pixels: 56
  schedule:
    steps: ${if_phantom:400,1200}
    batch_size: 2
    optimizer: adamw
    learning_rate: 3.0e-4
    weight_decay: 0.05
    cosine: true
  augmentation:
    vertical_flip: 0.2
    transpose: 0.15
    brightness: 0.1
    zoom: 0.12

stage2:
  crop:
    follow_bones: true
  architecture:
    backbone: resnet18.tv_in1k
    channels: 64
  anchors:
    angles: null
    fitted_shapes: 3
  matcher:
    positive_iou: 0.45
    negative_iou: 0.3
    max_angle_gap: 30
  loss:
    focal_gamma: 2
    smooth_l1_beta: 0.11
  balanced: true
  schedule:
    steps: ${if_phantom:300,600}
    batch_size: 8
    optimizer: adamw
    learning_rate: 5.0e-4
    weight_decay: 0.05
    cosine: true
  augmentation:
    vertical_flip: 0.2
    transpose: 0.15
    contrast: 0.25
    brightness: 0.12
    zoom: 0.12
    rotation: 20
    min_jitter: 0.03
    view_dropout: 0.15
