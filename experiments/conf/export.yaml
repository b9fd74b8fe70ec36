defaults:
  - command
  - _self_

model: null # a run, whose folds make an ensemble; or one fold, or a bundle
out: null # the bundle to write
sensitivity: null # set the threshold for this sensitivity
parts: null # a module of yours that defines the model's own head or backbone
overwrite: false # replace an earlier export

hydra:
  help:
    header: Make a model bundle to hand on. It predicts without torch or Detectron2.
