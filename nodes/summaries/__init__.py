"""From ordered readings to the few rows that stand for them."""
