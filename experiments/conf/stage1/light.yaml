# A small Faster R-CNN on the wrist. Every recipe but paper shares it.
d2_config: fast
backbone: resnet18.tv_in1k
one_stage_channels: 64
long_side: 640
short_side: 640
bone_pixels: 56
window: 192
clahe_clip: ${if_finder:null,2.0} # on a small window, CLAHE turns faint noise into other grey levels
schedule:
  steps: null
  epochs: ${if_phantom:4,${if_finder:7,21}}
  min_steps: ${if_finder:300,350}
  batch_size: 4
  optimizer: adamw
  learning_rate: 7.0e-4
  weight_decay: 0.05
  cosine: true
augmentation:
  vertical_flip: ${if_finder:0,0.2}
  transpose: ${if_finder:0,0.2}
  brightness: 0.1
  zoom: ${if_finder:0.15,0}
  rotation: ${if_finder:45,30}
  degradation: {gamma: 0.4, blur: 1.0, sharpen: 1.5, noise: 0.02, resolution: 0.4}
