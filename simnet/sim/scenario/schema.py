"""A scenario's tables and keys. Times are seconds, and lengths metres."""

import math
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from msgspec import Meta
from msgspec.structs import replace

from nodes.settings import NonNegative, Positive, Settings
from simnet.names import matches
from simnet.sim.scenario.faults import AnyFault
from simnet.sim.scenario.signals import AnySignal, Smooth
from simnet.sim.scenario.spec import Count, Point, Share, Spec
from simnet.sim.scenario.trajectories import AnyTrajectory
from simnet.zones import Zone

Value = TypeVar("Value")
Each: TypeAlias = Value | list[Value] | dict[str, Value]
"""One value for all sensors, a list in their order, or a table by name or pattern."""

Interval = tuple[NonNegative, NonNegative]

FUSION = "fusion"  # the fusion node's name, for `network.links`


class Sensors(Spec, frozen=True):
    """The keys that anchors and arrays share."""

    names: list[str] | None = None
    rate: Each[Positive] = 10.0
    """Readings a second, of each target."""
    noise: Each[NonNegative] = 0.1
    offset: Each[float] | None = None
    gain: Each[Positive] | None = None
    """With the offset, by default the sensor model's own."""
    persistence: Each[Annotated[float, Meta(ge=0, lt=1)]] = 0.0
    """The correlation of one reading's noise with the next."""
    resolution: Each[NonNegative] = 0.0
    """Readings are rounded to multiples of this."""
    timing: Literal["together", "staggered"] = "together"
    batch: Count = 1
    """Readings a message."""
    faults: list[AnyFault] = []


class AnchorSensors(Sensors, frozen=True):
    model: str = "range"
    positions: Annotated[list[Point], Meta(min_length=1)] | str | None = None
    """Or the path of an anchors file. By default, the six of Luengo et al."""
    per_anchor: Count = 1
    """Sensors at each position."""


class Wall(Spec, frozen=True):
    start: tuple[float, float]
    end: tuple[float, float]
    excess: NonNegative | None = None
    """What it adds to a range or takes from an RSSI. By default nothing gets through."""


class Site(Spec, frozen=True):
    reach: Positive | None = None
    walls: list[Wall] = []


class Failure(Spec, frozen=True):
    """An estimator dies, and at the end is replaced by a new one."""

    node: Annotated[int, Meta(ge=0)]
    start: NonNegative
    end: Positive = math.inf

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise ValueError("the end must come after the start")


class Estimators(Spec, frozen=True):
    count: Annotated[int, Meta(ge=1, le=10_000)] = 1
    split: Literal["even", "quality", "random", "sensor"] = "even"
    own_estimates: bool = False
    """Whether partials carry an estimate even when the fusion rule has no use for it."""
    failures: list[Failure] = []

    def __post_init__(self) -> None:
        if any(failure.node >= self.count for failure in self.failures):
            raise ValueError(f"a failure's node must be from 0 to {self.count - 1}")

    @property
    def names(self) -> list[str]:
        return [f"estimator{number}" for number in range(self.count)]


class Array(Sensors, frozen=True):
    """Sensors that all read one signal, with nodes of their own."""

    count: Count | None = None
    """By default the length of a list among the other keys, or else six."""
    signal: AnySignal = Smooth()
    estimators: Estimators = Estimators()
    fusion: Settings = Settings(model="array")


class Link(Spec, frozen=True):
    """The way between one client and the broker. The defaults are perfect."""

    latency: NonNegative = 0.0
    jitter: NonNegative = 0.0
    """The mean of an exponential further delay, which reorders messages."""
    loss: Share = 0.0
    duplicate: Share = 0.0
    burst_every: Annotated[float, Meta(ge=0.001)] | None = None
    """The mean time between bursts, in which everything is lost."""
    burst_length: Positive = 1.0
    bandwidth: Positive | None = None
    """Bytes a second."""
    outages: list[Interval] = []

    def __post_init__(self) -> None:
        if any(end <= start for start, end in self.outages):
            raise ValueError("an outage is [start, end], with the end after the start")


class Network(Link, frozen=True):
    """The sensors' links, and what is true of the whole network."""

    qos: Literal[0, 1] = 0
    retry: Positive = 0.2
    """How long a sender waits for an acknowledgement before it sends again."""
    keepalive: Positive = 1.0
    """The broker publishes a dead client's will after one and a half times this."""
    nodes: Link = Link()
    """The links of the estimators and the fusion node."""
    links: dict[str, dict[str, Any]] = {}
    """The keys of a `Link` that differ, by the name or pattern of a sensor or node."""

    def link(self, client: str, is_node: bool) -> Link:
        link = self.nodes if is_node else self
        for pattern, keys in self.links.items():
            if matches(client, [pattern]):
                link = replace(link, **keys)
        return link


class Scenario(Spec, frozen=True):
    version: Literal[1] = 1
    description: str = ""
    seed: Annotated[int, Meta(ge=0)] = 0
    duration: Positive = 60.0
    tick: Positive | None = None
    """How often the nodes wake to read their messages. By default it suits the sensors' pace."""
    stale_after: Positive | None = None
    """The age past which an estimate no longer counts as available."""
    sensors: AnchorSensors = AnchorSensors()
    site: Site = Site()
    targets: dict[str, AnyTrajectory] = {}
    zones: dict[str, Zone] = {}
    arrays: dict[str, Array] = {}
    network: Network = Network()
    estimators: Estimators = Estimators()
    fusion: Settings = Settings()
