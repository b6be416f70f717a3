"""Everything that knows Kubernetes' JSON."""
