"""A labelled cohort: its tables, their rules, and its folds."""
