# @package _global_
# The paper's architecture on a light backbone, with angled anchors.
# ${if_phantom:A,B} is A on the built-in cohort, and B whenever data= is given.
defaults:
  - paper
  - /stage1: light
  - _self_

recipe: fast
finder: builtin

stage2:
  views: [AP, LA, OBL, SCAPHOID] # those that the cohort has
  crop:
    upright: true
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
    steps: null
    epochs: ${if_phantom:18,32}
    min_steps: 200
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
