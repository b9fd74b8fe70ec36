# @package _global_
# The frontal view alone.
defaults:
  - override /recipe: fast # unless recipe= names another

ablation: ap_only
stage2:
  views: [AP]
  architecture: {head: paper, fusion: false, context: false}
  rescoring: false
  builtin: false
