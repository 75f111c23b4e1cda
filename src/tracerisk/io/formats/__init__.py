"""One small adapter per file format. Each gives a `Table`, and knows nothing of what the columns mean."""
