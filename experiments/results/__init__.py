"""What a finished fold stores, and what is made of several."""
