"""All that the tracker remembers, as NumPy records that kernels update in place.

Lengths are relative to the site's origin, and variances are in the reading's unit squared.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodes.messages import Status

Record = Any
"""One row of a structured array. Numba gives its fields as attributes."""
Records = Any

MODES = 4
STILL, WALK, CRUISE, TURN = range(MODES)
NONE = -1
OK, AMBIGUOUS, UNDERDETERMINED = map(int, Status)


def _record(**fields: Any) -> np.dtype[np.void]:
    """`float` and `int` are scalars, and a tuple is the shape of an array of floats."""
    return np.dtype(
        [
            (name, float, kind) if isinstance(kind, tuple) else (name, kind)
            for name, kind in fields.items()
        ],
        align=True,
    )


SITE = _record(
    dims=int,  # how many coordinates of the target at hand are unknown
    most_dims=int,
    spatial=bool,
    levelled=bool,  # whether a target adds a level to its readings
    static=bool,
    blocked_sign=float,
    memory=float,
    acceleration=float,  # the user's, or zero to learn it
    span=float,  # the size of the site
    roaming=float,  # the variance of a target about its sensors, before any reading
    low=(3,),  # the box that targets stay in
    high=(3,),
    noise=float,  # the variance that a new sensor starts from; zero while nothing is known
    scaled=bool,  # whether readings have confirmed that variance
    link_variance=float,  # τ², of the errors that last as long as a target stays put
    link_doubt=float,  # as much of it as is beyond chance
    skew=float,  # how clearly those errors lean to the side of an obstacle
    height=float,  # where the keyframes of unknown height lie,
    height_variance=float,  # and how closely; zero until there are any
    level_variance=float,
    pinned=int,  # targets yet to come before their levels can be told from the shared offset
    clock=float,
    readings=float,
    counted=float,  # the same, but only in this pass
    outliers=float,
    due=float,  # the count of readings at which to calibrate again
    due_frames=float,  # or the count of keyframes, since new places are what teaches most
    renewed=float,  # the count when a sensor was last heard for the first time
    step=float,  # the smallest change that any sensor has shown
    datum=float,  # the level that an array's readings and signal are measured from
    # The calibration, as pairs of an offset and a gain.
    usual=(2,),
    shared=(2,),
    shared_usual=(2,),  # its variance before any reading, or zero if it is not to be learned
    shared_prior=(2,),  # and as learned
    pivot=float,  # the h at which a sensor's own gain changes nothing
    frames=int,  # how many keyframes have been opened
    spare_link=int,  # the head of the list of unused links
    spare_links=int,
    # Room for smoothing.
    merged=(7, 6),
    elimination=(2, 7, 6),
    prediction=(27,),
)

SENSOR = _record(
    anchor=(3,),
    offset=float,
    gain=float,
    given=(2,),  # the offset and gain that the user gave, else NaN
    learned=(2,),  # 1 for each that is its own to learn, else 0
    reference=bool,  # whether it sets an array's level
    own=(2,),
    own_prior=(2,),
    known=float,  # the variance given by the user or by exact weighting, else zero
    energy=float,  # Q₀ and Q₁, as the energy of the residuals
    freedom=float,  # and their degrees of freedom
    variance=float,
    readings=float,
    step=float,  # the smallest change seen, which bounds the resolution
    shared=float,  # the variance that it shares with its closest twin
    crowd=float,  # and the sum of those over its twins
    twin=int,
    copy=bool,  # whether its readings are those of its twin
    # For its health report.
    current=float,  # the variance in use
    best=float,  # the lowest that its variance has settled at
    bias=float,
    spikes=float,
    stuck=bool,
    value=float,
    heard=float,
    interval=float,
)

# One sensor's view of one target. A target's links form a list.
LINK = _record(
    sensor=int,
    next=int,
    heard=float,
    interval=float,
    value=float,
    count=float,
    residual=float,
    recent=float,  # the variance of the last few residuals
    jitter=float,  # the part of that which is new in each reading
    roughness=float,  # the mean square of the last few changes of its value
    variance=float,  # the one in use
    drift=float,  # the residual, smoothed as the track is
    repeats=float,  # how often in a row the value has come again
    held=float,  # what the others expected of it when it last changed
    changes=float,  # and how many changes the track had seen by then
    stuck=bool,
    # Sums for the open keyframe.
    mass=float,
    mass_squared=float,
    value_sum=float,
    h_sum=float,
)

TRACK = _record(
    height=float,
    dims=int,
    level=float,  # what the target adds to its readings
    level_sum=float,
    level_precision=float,
    link=int,
    links=int,
    copies=int,  # how many of them only repeat another
    placed=bool,  # whether it has a position to go on from
    released=bool,  # whether a sensor has repeated since, so that it may be seen to move
    heard=float,
    cycle=float,  # the time between two readings of one sensor; zero until one repeats
    position=(3,),
    covariance=(6,),
    velocity=(3,),
    surprise=float,  # how much worse than usual the last readings fitted
    case=float,  # the evidence so far that it has jumped
    lasting=float,  # the variance of the lasting errors on its typical link
    gain=float,  # the share of its position that each cycle renews
    # The motion modes. A state is x, vx, y, vy, z, vz.
    mean=(MODES, 6),
    cov=(MODES, 6, 6),
    pull=(MODES, 6),  # ∂ mean / ∂ log(process noise)
    chance=(MODES,),
    process=(MODES,),
    alert=float,  # the least process noise of a turn
    evidence=(MODES,),  # the Fisher information on log(process noise)
    score=(MODES,),  # of the last epoch, for log(process noise)
    information=(MODES,),
    cross=(6,),  # room for one column of a Kalman gain
    belief=(7, 6),  # the moments of their mixture: a covariance, with the mean below it
    leader=int,  # the last mode to be nearly certain
    calm=float,  # cycles since that changed
    # What the reviews found.
    changes=float,  # how many of its readings differed from their link's last
    readings=float,
    review=float,  # the count of readings at which the next is due
    pairing=float,  # the same for the search for twins
    status=int,
    doubt=(6,),  # the covariance that averaging does not remove
    hedge=(3,),  # from the position to the middle of those that fit as well
    lag=float,  # the share of its lasting residuals that may be its own lag
    home=(3,),  # the middle of the sensors that hear it
    inflation=float,
    drift_energy=float,
    drift_white=float,
    dilution=float,
    calm_noise=float,
    surge=float,
    # The open keyframe.
    frame=int,
    frame_origin=(3,),
    frame_sum=(3,),
    frame_epochs=float,
    frame_readings=float,
    frame_radius=float,  # squared
)

# A reading made ready for a fix: value = gain · h(x − anchor) + noise.
OBSERVATION = _record(
    anchor=(3,),
    gain=float,
    value=float,
    variance=float,
    crowd=float,  # variance added so that twins count once
    sensor=int,
    link=int,
    reading=float,  # before calibration
    count=float,
    # Filled in by the fix.
    h=float,
    slope=(3,),
    bend=float,  # variance added for the curvature of h
    residual=float,
    weight=float,
    spread=float,  # slopeᵀ·P·slope
    rejected=bool,
)

# A keyframe is a stretch in which a target stayed about in one place, averaged into one epoch.
FRAME = _record(position=(3,), dims=int, track=int, level=float, size=int)
ENTRY = _record(sensor=int, value=float, variance=float)

PAIR = _record(
    samples=float,
    mass=float,
    shared=float,  # sums of the two errors' product,
    shared_squared=float,
    apart=float,  # and of half their squared difference
    same=float,  # how often in a row the two changed to the very same value
)


class Memory(NamedTuple):
    """The tracker's tables."""

    site: Records
    sensors: Records
    tracks: Records
    links: Records
    link_of: NDArray[np.int32]
    """Targets × sensors."""
    pairs: Records
    """Sensors × sensors."""
    frames: Records
    """A ring of the latest keyframes."""
    entries: Records
    """Frames × sensors in a frame."""
    calibration_cov: NDArray[np.float64]
    """Of the offsets and gains: sensors × sensors × 2 × 2."""
