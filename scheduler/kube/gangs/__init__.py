"""Gangs at the edge: each dialect's translation, and the writes that gangs need."""
