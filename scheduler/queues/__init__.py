"""Who goes next, and whether they may."""
