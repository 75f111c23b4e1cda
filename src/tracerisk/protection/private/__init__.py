"""One model under differential privacy, and the counts and synthetic data that are made from it."""
