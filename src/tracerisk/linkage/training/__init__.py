"""Linkage tasks simulated from the two files, to stand in for the labelled pairs that users do not have."""
