"""Environments: what to install for a commit, and where."""
