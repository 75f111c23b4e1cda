"""A result becomes HTML, JSON and a few lines for the terminal."""
