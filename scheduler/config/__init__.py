"""The queue file and the settings, read and validated."""
