defaults:
  - command
  - wandb: default
  - _self_

runs: null # the out= of experiments.run; every run below it is compared
out: null # null writes into `runs`
reference: null # test each system against this one, in place of all pairs
prevalence: 0.1 # for the predictive values

external: null # another labelled cohort, on which to score `model` or `runs`
model: null # a bundle
hit_iou: 0.3
overwrite: false # replace an earlier external report

hydra:
  help:
    header: Make the tables, statistics and figures of finished runs, or score a model on another cohort.
