"""Environments, worker processes and sampling."""
