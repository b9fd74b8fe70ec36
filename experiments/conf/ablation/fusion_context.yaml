# @package _global_
# Both views and the context extractor, without rescoring.
ablation: fusion_context
stage2:
  architecture: {fusion: true, context: true}
  rescoring: false
