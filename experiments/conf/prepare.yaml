defaults:
  - command
  - _self_

images: null # the folder of images, searched to any depth
out: null # the cohort folder to write
sheet: null # CSV or xlsx, with a row per image or per study
columns: null # the sheet's own column names: 'MRI diagnosis=fractured; Hospital no=patient'
values: null # and its own words: 'fracture=1; no fracture=0; unclear='
views: null # rules on descriptions or paths: 'Wrist 1=AP; *_2.png=LA; *elbow*=skip'
finder: builtin # gives a view where nothing else does; or none
labelling: null # a folder to fill with PNGs for a labelling tool
labels: null # a label file, or a folder of them
format: null # cvat, coco, labelstudio, labelme, yolo-obb, rolabelimg, ncku, fracatlas or grazpedwri
target: fracture # for format=grazpedwri: any fracture, or scaphoid
bone_classes: scaphoid,bone,wrist
fracture_classes: fracture,fractured
healthy_classes: healthy,normal,intact,no fracture,not fractured,non fractured
ignore_classes: ""
unmarked_is_healthy: false # true if every image in the label files was looked at
overwrite: false # replace tables that were edited after they were prepared

hydra:
  help:
    header: Make a cohort from a folder of radiographs, a sheet and labels. Source files stay as they are.
