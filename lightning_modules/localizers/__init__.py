"""Stage 1 detectors. Only `faster_rcnn` imports Detectron2."""
