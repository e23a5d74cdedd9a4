"""The Kaldi workloads. No class goes here: asv would import the whole suite to find it, in every process."""
