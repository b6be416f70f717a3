"""The real engine on a virtual clock, with no cluster."""
