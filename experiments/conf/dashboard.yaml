defaults:
  - command
  - wandb: default
  - _self_

hydra:
  help:
    header: Build the ablation dashboard. With wandb.mode=online and wandb.entity=NAME, save it to W&B.
