"""Probes, metrics, the REST API and the dashboard."""
