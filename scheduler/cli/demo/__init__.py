"""`fairlead demo`."""
