"""How near a face must be, as the user asks for it."""

from typing import NamedTuple

from ...errors import InputError, check_limit

VERIFY_RATE = 0.01
RECOGNIZE_RATE = 0.05


class Strictness(NamedTuple):
    """A user's own limit on the distance, or else the false-accept rate that sets one."""

    max_distance: float | None
    rate: float

    @classmethod
    def checked(cls, max_distance: float | None, rate: float | None, default: float) -> Strictness:
        if max_distance is not None and rate is not None:
            raise InputError("give a maximum distance or a false-accept rate, not both")
        return cls(
            check_limit("max_distance", max_distance), check_rate(default if rate is None else rate)
        )


def check_rate(rate: float) -> float:
    if not 0 < rate < 1:
        raise InputError(f"a false-accept rate is between 0 and 1, such as 0.01, not {rate}")
    return rate
