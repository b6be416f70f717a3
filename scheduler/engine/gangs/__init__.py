"""Gangs: who belongs to one, when it starts, and the room that it holds for members to come."""
