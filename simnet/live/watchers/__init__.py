"""Those who follow a running node, and have no say in its estimates."""
