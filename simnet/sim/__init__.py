"""The simulator: a scenario, the world that it describes, a virtual network, and their driver."""
