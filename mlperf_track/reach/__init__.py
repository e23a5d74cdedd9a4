"""Prove that a change can't reach a case: what a traced run used, against what two commits' files differ in."""
