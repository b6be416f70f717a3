"""Jobs that arrive over time: reading them, replaying them, and the figures that result."""
