"""Reaching a real broker, and staying connected to it."""
