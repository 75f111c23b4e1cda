"""Cells of a table become times, places and ids."""
