# @package _global_
# The distal radius: the values of recipe/texture.yaml.
