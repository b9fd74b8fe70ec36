# Set any of submitit's options as in hydra.launcher.partition=gpu.
defaults:
  - submitit_slurm

name: scaphoid
submitit_folder: ${hydra.sweep.dir}/logs/%j
stderr_to_stdout: true
timeout_min: 240
cpus_per_task: 5
mem_gb: 16
gpus_per_node: ${trainer.devices}
max_num_timeout: 20 # submitit's default never requeues a job that runs out of time
additional_parameters:
  requeue: true
