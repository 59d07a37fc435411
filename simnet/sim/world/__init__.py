"""The truth, what the sensors read of it, and the messages that they send."""

from simnet.sim.world.making import World, make_world, make_worlds

__all__ = ["World", "make_world", "make_worlds"]
