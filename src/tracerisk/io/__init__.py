"""Files and frames become validated traces, and results become files."""
