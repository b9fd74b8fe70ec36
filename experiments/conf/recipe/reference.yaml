# @package _global_
# The paper's stage 2, cut to what two cores can train, after the fast recipe's stage 1.
defaults:
  - paper
  - /stage1: light
  - _self_

recipe: reference

stage2:
  crop:
    size: 128
  architecture:
    backbone: resnet18.tv_in1k
  anchors:
    cells: [4.5, 2, 0.5] # halved, as the crop is
  schedule:
    steps: 500
