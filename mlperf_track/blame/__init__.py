"""From a script and two versions down to the statement, the release, the commit and the function."""
