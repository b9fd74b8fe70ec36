"""From files to batches."""

import os

from datamodules.images.radiograph import read_radiograph

# Without this, importing albumentations asks the network for updates.
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

__all__ = ["read_radiograph"]
