# @package _global_
# The published system. docs/method.md lists what we chose where the paper is silent.
recipe: paper
finder: none # builtin finds each wrist first, and both stages work in its frame

stage1:
  d2_config: paper # d2_configs/paper.yaml, or a file of your own
  backbone: resnet50.tv_in1k # a timm name
  weights: pretrained # or a file, or random
  one_stage_channels: 256
  wrist_pixels: 128 # the side of what it sees of a wrist. The next four are for finder=none
  long_side: 1400
  short_side: 1200
  bone_pixels: null # if set, images shrink until the median bone has this size
  window: null # if set, training takes squares of this size from the scaled images
  clahe_clip: 2.0 # null switches CLAHE off
  seed: 0
  schedule:
    steps: 5000 # null takes `epochs` over the labelled images, and at least `min_steps`
    epochs: 0
    min_steps: 1
    batch_size: 1
    optimizer: sgd
    learning_rate: 1.0e-3
    momentum: 0.9
    weight_decay: 1.0e-4
    cosine: false
    backbone_rate: 1
    clip_norm: null
  augmentation:
    horizontal_flip: 0.5
    vertical_flip: 0
    transpose: 0
    contrast: 0.2
    brightness: 0
    zoom: 0
    rotation: 0
    degradation: {gamma: 0, blur: 0, sharpen: 0, noise: 0, resolution: 0}

stage2:
  views: [AP, LA]
  weights: pretrained
  crop:
    size: 256
    follow_bones: false # if true, size is the limit, and the training bones decide
    upright: false # if true, each crop is turned until the fingers point up; it needs the finder
    margin: 0.1
    clahe_clip: 2.0
    local_contrast: false # a smooth normalisation, where clahe_clip is null
  architecture:
    backbone: resnet152.tv_in1k
    levels: 3 # at the strides 8, 16 and 32; fewer leaves out the coarsest
    channels: 256
    context: true
    pyramid: true
    shared_heads: false
    head: paper # any_view, or a class of your own
    fusion: true # false replaces the head: each crop is classified alone
    peak_cells: 0
  boxes: true
  rescoring: true
  anchors:
    cells: [9, 4, 1]
    scales: 5
    ratios: [1, 1.15, 2, 2.25, 3]
    angles: [0]
    fitted_shapes: 0
  matcher:
    positive_iou: 0.5
    negative_iou: 0.4
    max_angle_gap: 45
  loss:
    name: standard # or a class of your own
    focal_gamma: 0
    smooth_l1_beta: 1.0
  selector:
    candidates: 200
    nms_iou: 0.1 # null switches suppression off
    max_boxes: 5
  balanced: false # repeat the rarer class in training
  networks: 1 # above 1, a committee of networks with different seeds
  inner_folds: 0 # from 2 on, cross-validation sets the thresholds, and the model learns from all
  mirror: false # average each answer with that on the mirror images
  builtin: false # the built-in wrist model joins the committee, if validation favours it
  schedule:
    steps: 1500 # null takes `epochs` over the training studies, and at least `min_steps`
    epochs: 0
    min_steps: 1
    batch_size: 12
    optimizer: adam
    learning_rate: 1.0e-4
    momentum: 0.9
    weight_decay: 1.0e-4
    cosine: false
    backbone_rate: 1
    clip_norm: null
  augmentation:
    horizontal_flip: 0.5
    vertical_flip: 0
    transpose: 0
    contrast: 0.2
    brightness: 0
    zoom: 0
    rotation: 0
    degradation: {gamma: 0, blur: 0, sharpen: 0, noise: 0, resolution: 0}
    min_jitter: 0
    view_dropout: 0
