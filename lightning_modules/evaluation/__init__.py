"""Metrics and thresholds, as pure functions of result tables."""
