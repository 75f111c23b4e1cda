"""Murakami (2018): profiles filled in by matrix factorisation, and the two Markov baselines."""
