"""A large model written with arrays: heat in a rod."""

import math
import subprocess
from collections.abc import Iterator
from functools import partial

from measuring import (BUILD, SIMRUN, Row, Solve, Timing, best_of, duration, error, peak_megabytes, peer,
                       process_seconds, ratio, scenario, simrun)

CELLS = 10**5
STOP = 0.1
# The temperature of the first end, and the height of a sine wave along the rod, at the start.
STARTS = {"heated at one end": (1, 0), "cooling from a sine wave": (0, 1)}


def exact_rod(hot: float, wave: float) -> list[float]:
    """The Fourier series of the heat equation. With this many cells, the rod is within 1e-9 of it."""
    weights = [((wave if k == 1 else 0) - 2 * hot / (k * math.pi)) * math.exp(-(k * math.pi)**2 * STOP)
               for k in range(1, 7)]
    places = (i / (CELLS - 1) for i in range(CELLS))
    return [hot * (1 - x) + sum(weight * math.sin(k * math.pi * x) for k, weight in enumerate(weights, 1))
            for x in places]


def loosest(solve: Solve, exact: list[float]) -> float:
    """In half decades, and accurate along with the next. Each trial takes seconds, so the search is coarse."""
    was_accurate = False
    for half in range(6, 24):
        is_accurate = error(solve(10 ** (-half / 2)).answer, exact, 1) <= 1e-6
        if was_accurate and is_accurate:
            return float(10 ** (-(half - 1) / 2))
        was_accurate = is_accurate
    raise RuntimeError("no tolerance reaches the accuracy wanted")


def our_rod(hot: float, wave: float, tolerance: float) -> Timing:
    return simrun("rod", {"hot": hot, "wave": wave, "integrator.rtol": tolerance, "integrator.atol": tolerance})


def their_rod(hot: float, wave: float, tolerance: float) -> Timing:
    return peer("cvode", "rod", tolerance, hot, wave)


def with_compiling(timing: Timing) -> float:
    return timing.seconds + timing.compiling


def rod() -> Iterator[Row]:
    version = subprocess.check_output([BUILD / "bench" / "peer_cvode", "version"], text=True).strip()
    for name, start in STARTS.items():
        exact = exact_rod(*start)
        solvers = [partial(solve, *start) for solve in (our_rod, their_rod)]
        runs = [partial(solve, loosest(solve, exact)) for solve in solvers]
        rounds = [[run() for run in runs] for _ in range(3)]
        ours, theirs = (min(column, key=with_compiling) for column in zip(*rounds))
        yield ratio(f"a rod of 1e5 cells, {name}, to an error of 1e-6", 1.5 if start[0] else 1,
                    with_compiling(ours), theirs.seconds, f"CVODE {version}",
                    f"; ours includes {duration(ours.compiling)} of reading and compiling")


def rod_sizes() -> Iterator[Row]:
    settings = ["--set", "hot=0", "--set", "wave=1", "--set", "integrator.rtol=1e-6", "--set", "integrator.atol=1e-6"]
    small, large = ([SIMRUN, scenario("rod"), *settings, "--set", f"N={cells}", "--summary", "-"]
                    for cells in (CELLS // 10, CELLS))
    seconds, more_seconds = best_of(3, partial(process_seconds, *small), partial(process_seconds, *large))
    yield ratio("the rod's whole process at 1e5 cells", 12, more_seconds, seconds, "at 1e4")
    megabytes, more_megabytes = peak_megabytes(*small), peak_megabytes(*large)
    yield Row("its memory at 1e5 cells", more_megabytes / megabytes, 12, f"{more_megabytes:.0f} MB")


BENCHMARKS = (rod, rod_sizes)
