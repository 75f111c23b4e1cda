"""Finding the column for each role, from names and from a sample of values."""
