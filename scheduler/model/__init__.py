"""Values that every layer shares: resources, pods, nodes, events, effects and refusals."""
