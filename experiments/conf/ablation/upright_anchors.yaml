# @package _global_
# Anchors at the angle 0 only.
ablation: upright_anchors
stage2:
  anchors: {angles: [0]}
