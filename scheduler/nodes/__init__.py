"""Where a pod fits."""
