"""Boxes, wrists and crops, and the mappings between their coordinates."""
