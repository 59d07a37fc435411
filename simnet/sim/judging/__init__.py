"""A finished run, held against the truth and against the best that was possible."""
