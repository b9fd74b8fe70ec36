# @package _global_
# Fusion and the context extractor, without rescoring.
defaults:
  - override /recipe: fast # unless recipe= names another

ablation: fusion_context
stage2:
  views: [AP, LA]
  architecture: {head: paper, fusion: true, context: true}
  rescoring: false
  builtin: false
