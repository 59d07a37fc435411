"""Results as files: a run's folder, and what an earlier command left to be drawn."""
