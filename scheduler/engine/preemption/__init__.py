"""Preemption: who may take room from whom, the fewest victims that will do, and their eviction."""
