"""What was measured in pairs, and the verdicts that follow from it."""
