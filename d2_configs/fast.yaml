# An image holds one bone of a known size, so few levels, channels and regions are enough.
_BASE_: base.yaml
MODEL:
  BACKBONE:
    FREEZE_AT: 1
  RESNETS:
    DEPTH: 18
    NORM: BN # ImageNet's frozen statistics fit radiographs badly
    RES2_OUT_CHANNELS: 64
    OUT_FEATURES: [res3, res4, res5]
  FPN:
    IN_FEATURES: [res3, res4, res5]
    OUT_CHANNELS: 64
  ANCHOR_GENERATOR:
    SIZES: [[40], [64], [128]]
  RPN:
    IN_FEATURES: [p3, p4, p5]
    BATCH_SIZE_PER_IMAGE: 128
    PRE_NMS_TOPK_TRAIN: 100
    PRE_NMS_TOPK_TEST: 100
    POST_NMS_TOPK_TRAIN: 64
    POST_NMS_TOPK_TEST: 16
  ROI_HEADS:
    IN_FEATURES: [p3, p4, p5]
    BATCH_SIZE_PER_IMAGE: 32
    POSITIVE_FRACTION: 0.5
    NMS_THRESH_TEST: 1.0 # the pipeline averages the boxes on one bone
  ROI_BOX_HEAD:
    FC_DIM: 256
    POOLER_SAMPLING_RATIO: 2
