"""Commands, and what spans several runs."""
