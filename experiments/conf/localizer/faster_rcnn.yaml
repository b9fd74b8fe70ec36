# @package _global_
localizer: faster_rcnn
stage1:
  min_score: 0.3 # below it, no bone is found
  confident_score: 0.99 # a second bone from this score on means both wrists
