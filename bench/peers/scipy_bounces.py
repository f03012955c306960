"""scipy_bounces.py STOP: an elastic ball by solve_ivp, restarted at each bounce."""

import sys
import time
from collections.abc import Sequence

from scipy.integrate import solve_ivp  # type: ignore[import]


class Floor:
    terminal = True
    direction = -1

    def __call__(self, _t: float, state: Sequence[float]) -> float:
        return state[0]


def fall(_t: float, state: Sequence[float]) -> list[float]:
    return [state[1], -9.8]


def main() -> None:
    stop = float(sys.argv[1])
    started = time.perf_counter()
    t, state = 0.0, [1.0, 0.0]
    while t < stop:
        flight = solve_ivp(fall, (t, stop), state, events=Floor(), rtol=1e-8, atol=1e-12)
        t, (height, speed) = flight.t[-1], flight.y[:, -1]
        state = [height, -speed if flight.status == 1 else speed]
    print(time.perf_counter() - started, 0, *state)


main()
