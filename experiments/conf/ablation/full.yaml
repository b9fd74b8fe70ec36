# @package _global_
# The paper's whole stage 2: fusion, context and rescoring.
defaults:
  - override /recipe: fast # unless recipe= names another

ablation: full
stage2:
  views: [AP, LA]
  architecture: {head: paper, fusion: true, context: true}
  rescoring: true
  builtin: false
