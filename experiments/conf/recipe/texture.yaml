# @package _global_
# The classical method, after the fast recipe's stage 1. conf/preset/ holds the rest.
defaults:
  - fast
  - _self_

recipe: texture
stage2: null

texture:
  views: [AP, LA] # laterals join where the cohort has enough of them
  signed: true # false gives the classifiers the source's unsigned difference maps
  search:
    folds: 5
    shrinkage: [0.7, 0.95]
    C: [1, 4]
    gamma: [0.5, 1, 2]
    degree: [2, 3]
  # The distal radius.
  preset:
    snake: {size: 40, start: 0.7, steps: 20, smoothing: 1, level: false}
    margin: 0.2
    upright: ${if_phantom:false,true}
    sides: mirror # or separate
    grid: {columns: 7, rows: 7}
