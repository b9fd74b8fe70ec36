# @package _global_
# The classical method, after the fast recipe's stage 1. conf/preset/ holds the rest.
defaults:
  - fast
  - _self_

recipe: texture

texture:
  views: ${stage2.views} # further views join where there are enough. The rest of stage2 is unused
  maps: [gabor, gradient, mrf, histogram] # the source has the first three
  signed: true # false gives the classifiers the source's unsigned difference maps
  search: # the first of each list stands, unless another is clearly better
    folds: 5
    shrinkage: [0.9, 0.5]
    C: [2, 0.5]
    gamma: [2, 1, 4]
    degree: [2, 3]
  # The distal radius.
  preset:
    snake: {size: 40, start: 0.7, steps: 20, smoothing: 1, level: false}
    margin: 0.35
    upright: true # turn each wrist by quarters, until the fingers point upwards
    sides: mirror # or separate
    grid: {columns: 7, rows: 7}
