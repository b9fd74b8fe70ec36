"""Many folds and settings, on one machine or a cluster."""
