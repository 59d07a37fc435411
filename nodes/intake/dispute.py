"""When a message's time is out of step, the sensors vote on whose clock is right."""

from msgspec import Struct

from nodes.intake.clocks import GRACE, Clocks
from nodes.intake.delivery import Delivery

TIMEOUT = 180.0  # seconds to wait for a second opinion: three rounds of once-a-minute sensors
BALLOT = 8  # messages by which a sensor votes. Later ones of a fast replay have moved on.
PERSISTENT = 3  # readings that show a clock to have gone back, rather than a few to be late
MAX_HELD = 250_000  # readings held during a vote, about 50 MB
LONG_REPEAT = 1_000  # repeated readings that are more than a publisher would send again


class Vote(Struct, array_like=True):
    messages: int = 0
    lead: int = 0
    """Messages for the challenger, less those against."""
    readings: int = 0
    """For the challenger."""


class Dispute(Struct):
    """Holds every message from the first stray one on, until it is known which clock to follow."""

    incumbent: float
    challenger: float
    repeated: bool
    """Whether the stray message had been received before."""
    held: list[Delivery] = []
    size: int = 0
    votes: dict[str, Vote] = {}
    resumed: bool = False
    """Whether the repeats have given way to new readings."""

    @property
    def backward(self) -> bool:
        return self.challenger < self.incumbent

    @property
    def middle(self) -> float:
        return (self.incumbent + self.challenger) / 2

    def favours(self, time: float) -> bool:
        """Whether a time is nearer the challenger's."""
        return (time < self.middle) == self.backward

    def hold(self, delivery: Delivery) -> None:
        self.held.append(delivery)
        self.size += delivery.size
        self.resumed |= self.repeated and delivery.oldest > self.incumbent
        vote = self.votes.get(delivery.sensor) or self.votes.setdefault(delivery.sensor, Vote())
        if vote.messages < BALLOT:
            favours = self.favours(delivery.oldest)
            # Batches are long, so a replay that begins again is soon back at the incumbent's time.
            weight = delivery.size if vote.messages == 0 else 1
            vote.messages += 1
            vote.lead += weight if favours else -1
            vote.readings += favours * delivery.size

    def supporters(self) -> set[str]:
        return {name for name, vote in self.votes.items() if vote.lead > 0}

    def verdict(self, clocks: Clocks, now: float) -> bool | None:
        """Whether the challenger's clock is the one to follow, or None if it is too soon to say."""
        age = now - self.held[0].now
        final = age >= TIMEOUT or self.size >= MAX_HELD
        if self.resumed:
            return False
        if age < GRACE and not final:
            return None
        supporters = self.supporters()
        opponents = len(self.votes) - len(supporters)
        silent = [clock for name, clock in clocks.sensors.items() if name not in self.votes]
        # A lone sensor must also outlast those whose pace is not known yet.
        absent = sum(c.is_live(now, TIMEOUT if len(supporters) == 1 else 0.0) for c in silent)
        if len(supporters) <= opponents + absent:
            return False if opponents or final else None
        if self.repeated:  # a replay that begins again, if there is more than a short burst of it
            last = self.held[-1].now
            if self.size >= LONG_REPEAT or last - self.held[0].now >= GRACE:
                return True
            return False if now - last > 2 * GRACE else None
        readings = [vote.readings for vote in self.votes.values()]
        persistent = (sum(readings) if final else max(readings)) >= PERSISTENT
        seconded = len(supporters) > (len(clocks.sensors) if self.backward else bool(silent))
        if persistent or seconded:
            return True
        return False if final else None
