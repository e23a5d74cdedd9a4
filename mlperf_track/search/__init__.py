"""Compare and bisect: what to measure next."""
