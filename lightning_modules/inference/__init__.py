"""From a study's images to its answer, on NumPy arrays. Nothing here imports torch."""
