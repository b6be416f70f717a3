"""Fairlead, a Kubernetes batch scheduler."""
