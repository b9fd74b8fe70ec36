# @package _global_
# The paper's stage 2, reduced for a CPU, after the fast recipe's stage 1.
defaults:
  - paper
  - /stage1: light
  - _self_

recipe: reference
finder: builtin

stage2:
  crop:
    size: 128
    upright: true
  architecture:
    backbone: resnet18.tv_in1k
  anchors:
    cells: [4.5, 2, 0.5] # halved, as the crop is
  schedule:
    steps: null
    epochs: 80
    min_steps: 500
