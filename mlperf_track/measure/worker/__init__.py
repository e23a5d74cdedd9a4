"""What runs inside the measured environment: the standard library and asv_runner only, on Python 3.8 or later."""
