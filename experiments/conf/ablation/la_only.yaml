# @package _global_
# The lateral view alone.
defaults:
  - override /recipe: fast # unless recipe= names another

ablation: la_only
stage2:
  views: [LA]
  architecture: {head: paper, fusion: false, context: false}
  rescoring: false
  builtin: false
