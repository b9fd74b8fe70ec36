"""Tables, images and pages of results."""
