"""A large model written with arrays: heat in a rod."""

import json
import math
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

from measuring import (BUILD, ON_ONE_CORE, SIMRUN, Row, best_of, error, peak_megabytes, peer, process_seconds, ratio,
                       scenario)

CELLS = 10**5
SHOWN = range(0, CELLS, 1000)
STOP = 0.1
# The temperature of the first end, and the height of a sine wave along the rod, at the start.
STARTS = {"heated at one end": (1, 0), "cooling from a sine wave": (0, 1)}


def exact_rod(hot: float, wave: float) -> list[float]:
    """The Fourier series of the heat equation. With this many cells, the rod is within 1e-9 of it."""
    weights = [((wave if k == 1 else 0) - 2 * hot / (k * math.pi)) * math.exp(-(k * math.pi)**2 * STOP)
               for k in range(1, 7)]
    places = (i / (CELLS - 1) for i in SHOWN)
    return [hot * (1 - x) + sum(weight * math.sin(k * math.pi * x) for k, weight in enumerate(weights, 1))
            for x in places]


def loosest(solve: Callable[[float], list[float]], exact: list[float]) -> float:
    """In half decades, and accurate along with the next. A trial takes up to a second, so the search is coarse."""
    was_accurate = False
    for half in range(9, 24):
        is_accurate = error(solve(10 ** (-half / 2)), exact, 1) <= 1e-6
        if was_accurate and is_accurate:
            return float(10 ** (-(half - 1) / 2))
        was_accurate = is_accurate
    raise RuntimeError("no tolerance reaches the accuracy wanted")


def rod_command(hot: float, wave: float, tolerance: float) -> list[str]:
    cells = [f"T[{i}]" for i in SHOWN]
    settings = {"hot": hot, "wave": wave, "integrator.rtol": tolerance, "integrator.atol": tolerance,
                "output": json.dumps({"at": [STOP], "columns": cells, "results": cells})}
    return [str(SIMRUN), scenario("rod"), "--threads", "1", *(f"--set={path}={to}" for path, to in settings.items())]


def our_rod(hot: float, wave: float, tolerance: float) -> list[float]:
    table = subprocess.check_output(rod_command(hot, wave, tolerance), stderr=subprocess.DEVNULL, text=True)
    return [float(cell) for cell in table.split()[-1].split(",")[1:]]


def their_rod(hot: float, wave: float, tolerance: float) -> list[float]:
    return peer("cvode", "rod", tolerance, hot, wave).answer


def rod() -> Iterator[Row]:
    """Both sides are whole processes that print every thousandth cell."""
    cvode = BUILD / "bench" / "peer_cvode"
    version = subprocess.check_output([cvode, "version"], text=True).strip()
    for name, start in STARTS.items():
        ours, theirs = (loosest(partial(solve, *start), exact_rod(*start)) for solve in (our_rod, their_rod))
        our_time, their_time = best_of(3, partial(process_seconds, *ON_ONE_CORE, *rod_command(*start, ours)),
                                       partial(process_seconds, *ON_ONE_CORE, cvode, "rod", theirs, *start))
        yield ratio(f"a rod of 1e5 cells, {name}, to an error of 1e-6", 1, our_time, their_time, f"CVODE {version}")


def rod_sizes() -> Iterator[Row]:
    settings = ["--set", "hot=0", "--set", "wave=1", "--set", "integrator.rtol=1e-6", "--set", "integrator.atol=1e-6"]
    small, large = ([SIMRUN, scenario("rod"), *settings, "--set", f"N={cells}", "--summary", "-"]
                    for cells in (CELLS // 10, CELLS))
    seconds, more_seconds = best_of(3, partial(process_seconds, *small), partial(process_seconds, *large))
    yield ratio("the rod's whole process at 1e5 cells", 12, more_seconds, seconds, "at 1e4")
    megabytes, more_megabytes = peak_megabytes(*small), peak_megabytes(*large)
    yield Row("its memory at 1e5 cells", more_megabytes / megabytes, 12, f"{more_megabytes:.0f} MB")


BENCHMARKS = (rod, rod_sizes)
