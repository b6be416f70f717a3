"""The commands, and the wiring between the parts."""
