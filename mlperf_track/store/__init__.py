"""asv's results folder and our records beside it."""
