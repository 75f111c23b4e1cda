"""Attacks that match the people of a background to those of a release."""
