"""The static site. Python writes its data; the files in `scripts/` draw it."""
