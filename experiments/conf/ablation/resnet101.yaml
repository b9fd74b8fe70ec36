# @package _global_
# Stage 2 on another backbone.
ablation: resnet101
stage2:
  architecture: {backbone: resnet101.tv_in1k}
