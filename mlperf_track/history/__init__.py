"""Git histories, real or generated from a package's releases."""
