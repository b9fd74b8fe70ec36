# @package _global_
localizer: annotated
stage1: null
