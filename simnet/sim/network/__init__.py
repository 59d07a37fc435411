"""A virtual broker, and the imperfect links to it."""
