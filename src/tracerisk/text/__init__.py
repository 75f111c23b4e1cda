"""Posts become places, and destination names become trip purposes."""
