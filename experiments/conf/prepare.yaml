defaults:
  - command
  - _self_

images: null # the folder of images, searched to any depth
out: null # the cohort folder to write
sheet: null # CSV or xlsx, with a row per image or per study
labels: null # a label file, or a folder of them
format: null # cvat, coco, labelstudio, labelme, yolo-obb, rolabelimg, ncku, fracatlas or grazpedwri
target: fracture # for format=grazpedwri: any fracture, or scaphoid
bone_classes: scaphoid,bone,wrist
fracture_classes: fracture,fractured
ignore_classes: ""
overwrite: false # replace tables that were edited after they were prepared

hydra:
  help:
    header: Make a cohort from a folder of radiographs, a sheet and labels. Source files stay as they are.
