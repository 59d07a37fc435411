"""Topic filters that do not overlap, since MQTT 5 delivers a message once for each that matches."""

from collections.abc import Iterable


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that match all that the given ones do, and no topic twice."""
    waiting, done = [text.split("/") for text in filters], list[list[str]]()
    while waiting:
        levels = waiting.pop()
        for other in done:
            if (both := _merge(levels, other)) is not None:
                done.remove(other)
                waiting.append(both)  # being wider, it may now overlap a third
                break
        else:
            done.append(levels)
    return sorted("/".join(levels) for levels in done)


def _merge(first: list[str], second: list[str]) -> list[str] | None:
    """The narrowest filter that covers both, or None if no topic matches both."""
    if first[:1] == ["#"] or second[:1] == ["#"]:
        return ["#"]
    if not first or not second:
        return [] if first == second else None
    if first[0] != second[0] and "+" not in (first[0], second[0]):
        return None
    rest = _merge(first[1:], second[1:])
    return None if rest is None else [first[0] if first[0] == second[0] else "+", *rest]
