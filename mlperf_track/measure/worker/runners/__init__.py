"""The worker's half of each runner. `case.RunnerModule` says what a module here provides."""
