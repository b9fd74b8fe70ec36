# @package _global_
# Our own stage 2, for a few hundred studies. docs/figures-best.md says what each choice is worth.
defaults:
  - fast
  - _self_

recipe: best

stage2:
  crop:
    upright: true
  architecture:
    levels: 2
    context: false
  rescoring: false
  networks: 5
  schedule:
    steps: ${if_phantom:100,250}
