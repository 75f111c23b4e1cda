"""The default attack, one file per step."""
