# @package _global_
# No CLAHE in either stage.
ablation: no_clahe
stage2:
  crop: {clahe_clip: null}
stage1:
  clahe_clip: null
