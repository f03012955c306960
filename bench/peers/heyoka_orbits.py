"""Point masses by heyoka. It stays running, because each integrator takes seconds to compile.

Each line of input is a JSON object, and is answered as by any other peer. `state` has the positions and then the
velocities, `bodies` each one's indices among the positions, and `gm` their masses times G. Without bodies, one orbits
a fixed unit mass. A `tolerance` below the rounding of doubles asks for a reference solution, in long doubles.
"""

import itertools
import json
import sys
import time
from typing import Any

import heyoka  # type: ignore[import]
import numpy


def equations(gm: list[float], bodies: list[list[int]], size: int, number: Any) -> list[tuple[Any, Any]]:
    """In the form of heyoka's own `model.nbody`, which has only three dimensions."""
    x, v = (heyoka.make_vars(*(f"{name}{i}" for i in range(size))) for name in "xv")
    if not bodies:
        pull = heyoka.sum([c * c for c in x]) ** -1.5
        return [*zip(x, v), *zip(v, (-c * pull for c in x))]
    terms: list[list[Any]] = [[] for _ in x]
    for i, j in itertools.combinations(range(len(gm)), 2):
        apart = [x[b] - x[a] for a, b in zip(bodies[i], bodies[j])]
        pull = number(gm[j]) * heyoka.sum([c * c for c in apart]) ** -1.5
        for a, b, c in zip(bodies[i], bodies[j], apart):
            terms[a].append(c * pull)
            terms[b].append(c * pull * (-number(gm[i]) / number(gm[j])))
    return [*zip(x, v), *zip(v, map(heyoka.sum, terms))]


def main() -> None:
    integrators = {}
    for line in sys.stdin:
        job = json.loads(line)
        is_reference = job["tolerance"] < 1e-17
        number: Any = numpy.longdouble if is_reference else float
        state = numpy.array(job["state"], dtype=number)
        started = time.perf_counter()
        if line not in integrators:
            integrators[line] = heyoka.taylor_adaptive(
                equations(job["gm"], job["bodies"], len(state) // 2, number), state, tol=number(job["tolerance"]),
                fp_type=number, compact_mode=is_reference)
        compiling = time.perf_counter() - started
        integrator = integrators[line]
        times: list[float] = []
        while sum(times) < 0.05:
            integrator.time = number(0)
            integrator.state[:] = state
            started = time.perf_counter()
            integrator.propagate_until(number(job["stop"]))
            times.append(time.perf_counter() - started)
        print(min(times), compiling, *map(float, integrator.state), flush=True)


main()
