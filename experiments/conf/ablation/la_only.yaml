# @package _global_
# The ladder's first rung: the lateral view alone.
ablation: la_only
stage2:
  views: [LA]
  architecture: {fusion: false, context: false}
  rescoring: false
