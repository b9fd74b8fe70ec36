# @package _global_
# The default: a small network trained on the cohort, in a committee with the built-in model.
defaults:
  - fast
  - _self_

recipe: best

stage2:
  crop:
    clahe_clip: null # on a small crop, it turns faint noise into other grey levels
    local_contrast: true
  architecture:
    levels: 2
    context: false
    head: any_view
  rescoring: false
  inner_folds: ${if_phantom:0,4}
  mirror: true
  builtin: true
  schedule:
    epochs: ${if_phantom:16,13}
    min_steps: 150
  augmentation:
    degradation: {gamma: 0.4, blur: 0.8, sharpen: 1.5, noise: 0.015, resolution: 0.55}
