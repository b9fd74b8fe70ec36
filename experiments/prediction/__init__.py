"""What `experiments.predict` writes."""
