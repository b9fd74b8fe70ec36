defaults:
  - command
  - _self_

runs: null # two or more finished runs on the same cohort and folds, with commas between them
out: null # the run folder to write
rule: sum # product, max, min, majority, a vote such as 1_of_2, or auto: the best on validation
overwrite: false # replace an earlier output of this command

hydra:
  help:
    header: Combine the answers of finished runs, such as the network's and the texture method's.
