"""Other tools' result files, read into asv's format."""
