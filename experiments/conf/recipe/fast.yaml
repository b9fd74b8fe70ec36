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

stage2:
  crop:
    follow_bones: true
  architecture:
    backbone: resnet18.tv_in1k
    channels: 64
    shared_heads: true
    peak_cells: 4
  anchors:
    angles: null
    fitted_shapes: 3
  matcher:
    positive_iou: 0.35
    negative_iou: 0.25
    max_angle_gap: 30
  loss:
    focal_gamma: 2
    smooth_l1_beta: 0.11
  balanced: true
  schedule:
    steps: ${if_phantom:300,500}
    batch_size: 8
    optimizer: adamw
    learning_rate: 2.0e-3
    weight_decay: 0.05
    cosine: true
    backbone_rate: 0.15
    clip_norm: 1.0
  augmentation:
    contrast: 0.25
    brightness: 0.12
    zoom: 0.12
    rotation: 20
    min_jitter: 0.03
    view_dropout: 0.15
