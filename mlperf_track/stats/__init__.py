"""Arrays in, findings out: no I/O, git or rendering."""
