"""Finds the leading replica and asks it. Only `leader` and `tunnel` import `kubernetes`."""
