# @package _global_
# Stage 2 on another backbone.
ablation: resnet152
stage2:
  architecture: {backbone: resnet152.tv_in1k}
