"""From readings as they arrive to readings in order. `docs/streams.md` gives the rules."""

from nodes.intake.intake import Intake

__all__ = ["Intake"]
