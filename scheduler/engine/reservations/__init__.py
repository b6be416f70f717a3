"""Room that is kept for work which smaller pods would starve, and backfill into it."""
