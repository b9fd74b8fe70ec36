# @package _global_
localizer: faster_rcnn
stage1:
  min_score: ${if_finder:0.1,0.3} # below it, no bone is found
  confident_score: 0.99 # with finder=none, a second bone counts from this score on
