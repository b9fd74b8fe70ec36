"""Models. Nothing is imported here, so that `networks` and `rotated` load on their own."""
