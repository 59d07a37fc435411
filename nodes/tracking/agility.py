"""How briskly a target moves: the modes' process noise, learned by recursive maximum likelihood."""

from nodes.jit import step
from nodes.tracking.records import CRUISE, STILL, TURN, WALK, Record

TURN_RATIO = 50.0  # a turn's process noise over a cruise's
FIRST_WALK = 0.1  # process noise to start from, as variance a cycle over that of one fix
FIRST_CRUISE = 0.003
LEAST_PROCESS = 1e-9  # in the same unit again: below it, a mode is standing still
FIRST_EVIDENCE = 0.3  # the information on log(process noise) to start from, so first steps are bold
MOST_EVIDENCE = 30.0  # and its cap, which keeps the estimate within about ±15% and alert
FADE = 0.15  # the share of each epoch's evidence kept, as early steps were taken far from home
LEAP_BOOST = 3.0  # each jump also suggests that the walk is this much too timid
LARGEST_STEP = 0.5  # of log(process noise) in one epoch


@step
def start(site: Record, track: Record, scale: float) -> None:
    """A first guess, from the variance of one fix over the time of one cycle."""
    track.process[WALK] = FIRST_WALK * scale
    track.process[CRUISE] = site.acceleration or FIRST_CRUISE * scale / track.cycle**2
    track.process[TURN] = TURN_RATIO * track.process[CRUISE]
    track.evidence[WALK] = track.evidence[CRUISE] = FIRST_EVIDENCE


@step
def shake(track: Record) -> None:
    """After a jump, what was learned is less sure."""
    for mode in (WALK, CRUISE):
        track.evidence[mode] = 0.5 * (track.evidence[mode] + FIRST_EVIDENCE)
    track.process[WALK] *= LEAP_BOOST


@step
def learn(track: Record, spread: float) -> None:
    """A Newton step on each process noise, from the epochs in which the target moves."""
    moving, turning = 1.0 - track.chance[STILL], track.chance[TURN]
    for mode in (WALK, CRUISE):
        turns = turning if mode == CRUISE else 0.0
        score = (moving - turns) * track.score[mode] + turns * track.score[TURN]
        gained = (moving - turns) * track.information[mode] + turns * track.information[TURN]
        evidence = track.evidence[mode]
        track.evidence[mode] = min(evidence + FADE * gained, MOST_EVIDENCE)
        change = min(max(score / (evidence + gained), -LARGEST_STEP), LARGEST_STEP)
        least = LEAST_PROCESS * spread / track.cycle ** (1 if mode == WALK else 3)
        track.process[mode] = max(track.process[mode] * (2.0 + change) / (2.0 - change), least)


@step
def stay_alert(site: Record, track: Record, information: float) -> None:
    """However long a target rests, its turn stays as bold as a new track's cruise.

    Otherwise it would set off unnoticed, and its lag would be learned as the sensors' noise.
    """
    if information > 0.0:
        least = FIRST_CRUISE * site.dims / (information * track.cycle**3)
        track.alert += 0.1 * (min(least, 3.0 * track.alert or least) - track.alert)
    lifted = track.chance[TURN] ** 2 * track.alert / TURN_RATIO
    track.process[CRUISE] = max(track.process[CRUISE], lifted)
    track.process[TURN] = max(TURN_RATIO * track.process[CRUISE], track.alert)
