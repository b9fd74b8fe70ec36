defaults:
  - command
  - wandb: default
  - _self_

runs: null # the out= of experiments.run; every run and external test below it is compared
out: null # null writes into `runs`
overwrite: false # replace an earlier external test, or files that this command did not write
tuned: false # add a system that takes, in each fold, the setting with the best validation AUC
reference: null # test each system against this one, in place of all pairs
prevalence: 0.1 # for the predictive values

readers: [] # columns of the cohort with readers' calls, binary or graded
reader_cut: null # a grade from this on is a call of "fractured"; null takes the middle grade
subgroups: null # columns; null takes those that look like no identifier, date or reader
cuts: null # cut points of numeric columns, as in 'cuts={age:[40,60]}'; null cuts into thirds
sheet: null # a table with a study column, whose other columns join the cohort's

external: null # another labelled cohort, on which to test `model` or `runs`
model: null # a bundle, a run or builtin; several, with commas between them, are compared
parts: null # a module of yours that defines the model's own head or backbone
hit_iou: 0.3

hydra:
  help:
    header: Make the tables, statistics and plots of finished runs, or test models on another cohort.
