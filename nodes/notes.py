"""Warnings about the input: each is logged once, and kept for the summary."""

import logging

from msgspec import Struct

from nodes.limits import MAX_NOTES

_UNITS = (("days", 86_400.0), ("hours", 3_600.0), ("minutes", 60.0))


class Notes(Struct):
    texts: dict[str, str] = {}

    def warn(self, subject: str, text: str) -> None:
        """Say `text`, unless something was already said of this subject."""
        if subject not in self.texts and len(self.texts) < MAX_NOTES:
            self.texts[subject] = text
            logging.getLogger("nodes").warning(text)

    def bad_clock(self, source: str, error: float) -> None:
        """Report a sensor or estimator whose times are `error` seconds ahead of the rest."""
        unit, size = next((u for u in _UNITS if abs(error) >= 2 * u[1]), ("seconds", 1.0))
        side = "ahead of" if error > 0 else "behind"
        self.warn(
            source,
            f"Times from {source} were {abs(error) / size:,.1f} {unit} {side} the others, "
            "so those readings were left out. Check its clock and its link.",
        )

    def unknown_sensor(self, name: str) -> None:
        text = f"Sensor {name!r} is not among the anchors, so its readings are left out."
        self.warn(f"unknown {name}", text)
