# @package _global_
# The paper's fusion, with neither context nor rescoring.
defaults:
  - override /recipe: fast # unless recipe= names another

ablation: fusion
stage2:
  views: [AP, LA]
  architecture: {head: paper, fusion: true, context: false}
  rescoring: false
  builtin: false
