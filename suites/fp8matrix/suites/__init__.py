"""What is right: the oracle, the ops and their cases. No I/O and no GPU import."""
