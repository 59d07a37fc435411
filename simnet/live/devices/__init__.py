"""From the payloads that devices publish to readings."""
