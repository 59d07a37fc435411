"""How far the sensors have got: the time before which no more readings are to be expected.

Two clocks meet here. `oldest`, `newest`, `latest` and `front` are the sensors' time stamps, and
`now` and `heard` are arrival times. Only their differences are ever compared.
"""

from math import inf

from msgspec import Struct

from nodes.intake.delivery import FAR, Delivery

GRACE = 1.0  # seconds that a busy publisher may pause before a sensor counts as silent
BRIEF = 0.1  # seconds of quiet that end an epoch at which every sensor has been heard
MARGIN = 1.5  # on a sensor's observed lag, for jitter
HEALING = 0.1  # seconds of lag that are forgotten each second, so that one outage does not last
JITTER = 10.0  # times `lateness`: the most that is added to it while readings keep missing it,
JITTER_STEP = 0.02  # by these seconds each time,
JITTER_HEALING = 0.001  # less this much a second. So about one is late every 20 seconds.
LONGEST_START = 30.0  # seconds that first batches wait for sensors that were never heard
SKEW = 30.0  # seconds that a sensor may be behind the others, and still be waited for
REVERSAL = 5.0  # seconds that it may be behind itself


class Clock(Struct, array_like=True, gc=False):
    """What is known of one sensor's time-keeping."""

    latest: float
    mark: float
    """The latest time at which one of its messages began."""
    heard: float
    """When `latest` arrived."""
    lag: float = 0.0
    """How long it keeps readings before it sends them."""
    disorder: float = 0.0
    """How far before `latest` its messages may begin."""
    interval: float = 0.0
    """Between its messages."""

    def is_live(self, now: float, lateness: float) -> bool:
        return now - self.heard <= GRACE + lateness + self.lag + 3 * self.interval


class Clocks(Struct):
    """The clocks of the sensors that are in step with one another."""

    lateness: float
    sensors: dict[str, Clock] = {}
    origin: float = inf
    """The first time of all."""
    began: float = 0.0
    front: float = -inf
    """The latest time of all."""
    lacking: int = 0
    """How many fewer messages end at the front than ended at the time before it."""
    at_front: int = 0
    mark: float = -inf
    heard: float = -inf
    span: float = 0.0
    """Of the longest batch."""
    opening: float = -inf
    """Until this arrival time, the first round of batches is still coming in."""
    stagger: float = 0.0
    """The longest wait for a new sensor in that round."""
    first_round: bool = True
    wary: float = -inf
    """The arrival time at which what was added to `lateness` will have worn off."""
    bursts: list[tuple[float, float]] = []
    """Batches come in bursts. Until each arrival time here, more may come from its time on."""

    def in_step(self, delivery: Delivery, suspect: bool = False) -> bool:
        """Whether a message's times are plausible beside those heard so far.

        In a stream that is in time order, nothing goes back, whatever its speed or its gaps.
        """
        if not self.sensors:
            return True
        slack = self.lateness + self.span
        clock = self.sensors.get(delivery.sensor)
        if clock is not None and delivery.newest < clock.mark - REVERSAL - slack:
            return False
        ahead = delivery.oldest - self.front - (delivery.now - self.heard)
        return delivery.newest >= self.mark - SKEW - slack and ahead <= (SKEW if suspect else FAR)

    def hear(self, delivery: Delivery) -> None:
        oldest, newest, now = delivery.oldest, delivery.newest, delivery.now
        clock = self.sensors.get(delivery.sensor)
        if clock is None:
            self._meet(delivery)
        else:
            if oldest < clock.latest:
                clock.disorder = max(clock.disorder, clock.latest - oldest)
            elif self.first_round and oldest > clock.latest:
                self.first_round = False
                self.opening = min(self.opening, now + self.lateness)
            if newest > clock.latest:
                self._advance(clock, oldest, newest, now)
        if newest > oldest:
            self.span = max(self.span, newest - oldest)
            if self.bursts and self.bursts[0][0] <= now:
                del self.bursts[0]
            self.bursts.append((now + min(newest - oldest, GRACE / 2), oldest))
        if newest > self.front:
            self.front, self.lacking, self.at_front = newest, self.at_front, 0
        if newest == self.front:
            self.lacking -= 1
            self.at_front += 1
        if oldest > self.mark:
            self.mark = oldest
        self.heard = now

    def _advance(self, clock: Clock, oldest: float, newest: float, now: float) -> None:
        # It cannot have kept a reading for longer than it was silent, so a fast replay has no lag.
        silence = now - clock.heard
        kept = min(silence, max(self.front, newest) - oldest, clock.latest + silence - oldest)
        healed = HEALING * silence
        if clock.interval == 0.0:
            clock.lag = 0.0  # the first was a guess
        clock.lag = max(MARGIN * kept, clock.lag - healed, 0.0)
        clock.interval = max(min(silence, newest - clock.latest), clock.interval - healed, 1e-9)
        if clock.disorder:
            clock.disorder = max(clock.disorder - healed, clock.latest - oldest, 0.0)
        clock.latest, clock.mark, clock.heard = newest, max(clock.mark, oldest), now

    def _meet(self, delivery: Delivery) -> None:
        """A first batch suggests that others keep theirs as long, unless all come at once."""
        now, lag = delivery.now, MARGIN * (delivery.newest - delivery.oldest)
        if self.sensors:
            self.stagger = max(self.stagger, now - self.heard)
            patience = 30 * self.stagger  # few staggered sensors fall that close together
            lag = min(lag, patience)
            if self.first_round:
                for clock in self.sensors.values():
                    clock.lag = min(MARGIN * (clock.latest - clock.mark), patience)
        else:
            self.began = now
        self.origin = min(self.origin, delivery.oldest)
        self.sensors[delivery.sensor] = Clock(delivery.newest, delivery.oldest, now, lag)
        if self.first_round:
            wait = max(clock.lag for clock in self.sensors.values())
            self.opening = now + min(wait, LONGEST_START) + self.lateness

    def miss(self, delivery: Delivery) -> None:
        """Wait a little longer from now on, if jitter is why this message was late."""
        clock, now = self.sensors.get(delivery.sensor), delivery.now
        stuck = clock is None or (delivery.oldest == clock.latest and clock.heard < now)
        most = JITTER * self.lateness
        if not stuck and self.front - delivery.oldest < 2 * most:
            raised = max(self.wary, now) + JITTER_STEP / JITTER_HEALING
            self.wary = min(raised, now + most / JITTER_HEALING)

    def watermark(self, now: float, end: float) -> float:
        """The time before which all readings should be in. At most `end`, which is past the front.

        Each live sensor's clock is taken to run on in real time, less its lag.
        """
        if now < self.opening:
            return -inf
        lateness = self.lateness + max(self.wary - now, 0.0) * JITTER_HEALING
        promised, level = inf, not self.first_round and self.lacking <= 0
        for clock in self.sensors.values():
            if clock.is_live(now, lateness):
                running = max(now - clock.heard - clock.lag, -clock.disorder)
                promised = min(promised, clock.latest + running)
                level = level and clock.latest - clock.disorder == self.front
        promised -= lateness
        quiet = now - self.heard - lateness - (end - self.front) * self._slowness()
        if (level and quiet >= BRIEF) or (promised >= end and quiet >= GRACE):
            promised = end
        else:
            promised = min(promised, self.front - lateness)
        if self.bursts:
            self.bursts = [burst for burst in self.bursts if burst[0] > now]
            promised = min([promised, *(oldest for _, oldest in self.bursts)])
        return promised

    def _slowness(self) -> float:
        """How many seconds the stream takes for one of its own, if it is slower than real time."""
        covered = self.front - self.origin
        return max(1.0, (self.heard - self.began) / covered) if covered > 0 else 1.0

    def is_idle(self, now: float) -> bool:
        """Whether no sensor is thought to be keeping readings."""
        return all(now - clock.heard > GRACE + clock.lag for clock in self.sensors.values())

    def dismiss(self, names: list[str]) -> None:
        """Forget these sensors, and the times that only they vouched for."""
        for name in names:
            del self.sensors[name]
        self.front = max((clock.latest for clock in self.sensors.values()), default=-inf)
        self.mark = max((clock.mark for clock in self.sensors.values()), default=-inf)
        self.origin = min(self.origin, self.mark) if self.sensors else inf
        self.bursts.clear()
