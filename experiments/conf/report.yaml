defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

runs: ??? # the out= of experiments.run

hydra:
  output_subdir: null
  run:
    dir: .
  help:
    header: Pool the finished folds of a run.
