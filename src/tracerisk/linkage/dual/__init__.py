"""Ohka et al.: three models of each person, on both sides of the link."""
