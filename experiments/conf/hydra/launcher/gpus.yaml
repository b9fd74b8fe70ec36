# A worker per GPU, each of which takes the next job as soon as it is free.
defaults:
  - joblib

batch_size: 1
