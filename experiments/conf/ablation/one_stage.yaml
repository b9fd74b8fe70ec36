# @package _global_
# FCOS in place of Faster R-CNN.
defaults:
  - override /localizer: one_stage

ablation: one_stage
