"""Partials and saved states as bytes."""
