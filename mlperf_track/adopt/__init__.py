"""Getting started: the suite, a config, workflows and a check of the machine."""
