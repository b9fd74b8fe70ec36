defaults:
  - command
  - _self_

part: null # finder
images: null # the unpacked FracAtlas download, with dataset.csv and images/
out: null # the folder to write; a stopped training goes on from its checkpoint there
train: true # false scores the weights that ship, and writes nothing

finder:
  steps: 10000
  seed: 0
  phantoms: 600 # drawn wrists that join the radiographs
  scored: held_out # or validation, to choose a threshold

hydra:
  help:
    header: Rebuild the weights that ship in the package.
