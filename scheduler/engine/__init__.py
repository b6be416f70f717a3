"""The scheduling cycle: events in, effects out, time as an argument."""
