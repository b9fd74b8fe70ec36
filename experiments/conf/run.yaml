defaults:
  - _self_
  - recipe: best
  - localizer: faster_rcnn
  - ablation: null
  - preset: null
  - wandb: default
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

ablation: null # a name from conf/ablation/
fold: 0
seed: 0 # stage 2's; stage1.seed is apart, so that runs with other seeds share a localizer
data: null # a cohort folder; null draws the built-in synthetic cohort
out: runs/${cohort_name:${data}}
overwrite: false # replace a finished fold
test: true # false trains and validates, and scores nothing of the test fold
init: null # a model to fine-tune
sensitivity: null # the threshold's target on the validation studies; null takes the best Youden index
hit_iou: 0.3 # a fracture box is a hit from this IoU on
sweep_folder: "" # set by a sweep: a level below `out` for each swept setting but the fold

phantom:
  studies: 200
  height: 400
  views: 2 # or 4, with fractures that show only on the oblique
  hard: false # faint hairlines and look-alikes; it wants height=1200

trainer:
  accelerator: auto # cpu or cuda
  precision: auto # 32-true, bf16-mixed or 16-mixed
  workers: null # loader processes; null takes 4 beside a GPU, else none
  devices: 1 # above 1, DDP shares each batch between that many GPUs or CPU processes
  checkpoint_seconds: 30

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: .
  help:
    header: Train both stages on a cohort, and test one fold. Research software, not a medical device.
