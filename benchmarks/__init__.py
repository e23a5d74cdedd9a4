"""ML workloads as plain asv benchmarks. Importing them loads no framework."""
