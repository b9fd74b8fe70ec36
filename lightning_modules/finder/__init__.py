"""Finds each wrist in an image, with its pose, view and polarity. It imports no torch."""

from lightning_modules.finder.search import WEIGHTS, Finder, builtin_finder

__all__ = ["WEIGHTS", "Finder", "builtin_finder"]
