"""Stage 1 finds the bone. Only `faster_rcnn` imports Detectron2."""
