# @package _global_
# The ladder's first rung: the frontal view alone.
ablation: ap_only
stage2:
  views: [AP]
  architecture: {fusion: false, context: false}
  rescoring: false
