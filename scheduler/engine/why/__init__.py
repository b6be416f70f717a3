"""Why one pod waits, told from the live state, and what would start it."""
