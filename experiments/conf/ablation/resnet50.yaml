# @package _global_
# Stage 2 on another backbone.
ablation: resnet50
stage2:
  architecture: {backbone: resnet50.tv_in1k}
