"""Fairlead against kube-scheduler and a bare bind loop. docs/benchmarks.md has the method."""
