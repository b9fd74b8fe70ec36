# @package _global_
# The finder's wrist region is the bone, so no bone boxes are needed.
localizer: wrist
stage1: null
