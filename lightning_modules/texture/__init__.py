"""The texture method (V. Lum, 2005): how a bone's pattern differs from the healthy mean."""
