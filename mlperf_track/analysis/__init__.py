"""Stored results in, changes out."""
