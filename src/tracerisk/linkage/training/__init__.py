"""Tasks with known answers, simulated from the two files, on which attacks train and choose their settings."""
