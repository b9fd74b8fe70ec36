# @package _global_
# The proximal femur, in a box from its head to below the lesser trochanter.
finder: none
texture:
  preset:
    snake: {size: 100, start: 0.5, steps: 70, smoothing: 2, level: true}
    margin: 0
    grid: {columns: 8, rows: 8}
