# @package _global_
# Both views, with neither context nor rescoring.
ablation: fusion
stage2:
  architecture: {fusion: true, context: false}
  rescoring: false
