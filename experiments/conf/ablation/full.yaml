# @package _global_
# The recipe as it is: fusion, context and rescoring.
ablation: full
