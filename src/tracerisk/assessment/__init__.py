"""Runs the scenarios and gathers findings."""
