# @package _global_
# No CLAHE in either stage, and no other normalisation of contrast.
ablation: no_clahe
stage2:
  crop: {clahe_clip: null, local_contrast: false}
stage1:
  clahe_clip: null
