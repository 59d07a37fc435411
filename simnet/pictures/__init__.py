"""Plots, animations and the report, all drawn from a `Result` in one style."""
