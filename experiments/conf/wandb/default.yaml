mode: offline # files in OUT/wandb, and no login; or online, or disabled
project: scaphoid
entity: null
pictures: false # log the overlays of the worst errors. They are images of patients
