"""Stage 2 says whether and where the bone is broken."""
