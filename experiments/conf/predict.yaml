defaults:
  - command
  - _self_

model: null # builtin, a bundle, a fold's folder, or a run, whose folds then make an ensemble
out: null # the folder to write
input: null # a folder of radiographs, searched to any depth
sheet: null # gives views, sides and studies where names and tags do not
ap: null # in place of input=: the files of one study
la: null
study: null # that study's name
side: null # its side, L or R
sensitivity: null # set the threshold for this sensitivity, in place of the stored one
dicom: true # for DICOM input, also write a structured report and a secondary capture
parts: null # a module of yours to import, for a model that was trained with parts from it
accelerator: auto # cpu or cuda
overwrite: false # replace an earlier output of this command, unless it was edited

hydra:
  help:
    header: Apply a trained model to new studies. Research software, not a medical device.
