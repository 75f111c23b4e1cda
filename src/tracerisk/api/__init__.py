"""One function per command. Each takes paths or data frames, and refuses bad input before any long work."""
