"""Detectron2 model configs. Schedules and input sizes are in `experiments/conf/recipe/`."""
