# Detectron2's stock Faster R-CNN with FPN, for one class and timm's ImageNet weights.
VERSION: 2
MODEL:
  META_ARCHITECTURE: GeneralizedRCNN
  PIXEL_MEAN: [123.675, 116.28, 103.53]
  PIXEL_STD: [58.395, 57.12, 57.375]
  BACKBONE:
    NAME: build_resnet_fpn_backbone
  RESNETS:
    STRIDE_IN_1X1: false
  ANCHOR_GENERATOR:
    ASPECT_RATIOS: [[0.5, 1.0, 2.0]]
  ROI_HEADS:
    NAME: StandardROIHeads
    NUM_CLASSES: 1
  ROI_BOX_HEAD:
    NAME: FastRCNNConvFCHead
    NUM_FC: 2
    POOLER_RESOLUTION: 7
