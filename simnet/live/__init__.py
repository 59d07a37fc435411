"""The driver that runs the nodes against a real MQTT broker."""
