# @package _global_
localizer: one_stage
# FCOS scales its scores by centredness, so they run lower than Faster R-CNN's.
stage1:
  min_score: ${if_finder:0.2,0.3}
  confident_score: 0.6
