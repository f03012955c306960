"""Taylor's method against heyoka's, from an error of about 1e-6 down to rounding."""

import json
import math
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from measuring import BUILD, HERE, Row, Timing, duration, error, ratio, scenario, simrun, tolerance_for

HEYOKA_PYTHON = BUILD / "heyoka" / "bin" / "python"
ROUNDING = sys.float_info.epsilon


def stored(name: str) -> Any:
    return json.loads(Path(scenario(name)).read_text())


def problems() -> Iterator[tuple[str, dict[str, object], tuple[float, ...]]]:
    """Each scenario, the same for the peer, and the peer's tolerances. It takes seconds to compile for each."""
    kepler = {"gm": [], "bodies": [], "state": [0.5, 0, 0, math.sqrt(3)], "stop": 2000 * 2 * math.pi}
    yield "kepler", kepler, (1e-12, 1e-13, ROUNDING)
    stars = stored("pleiades")
    yield "pleiades", {"gm": list(range(1, 8)), "bodies": [[i, i + 7] for i in range(7)],
                       "state": list(stars["model"]["states"].values()), **stars["time"]}, (1e-7, ROUNDING)
    planets = stored("outer_planets")
    yield "outer_planets", {"gm": [planets["parameters"]["G"] * mass for mass in planets["parameters"]["m"]],
                            "bodies": [[i, i + 1, i + 2] for i in range(0, 18, 3)],
                            "state": [x for rows in planets["model"]["states"].values() for row in rows for x in row],
                            **planets["time"]}, (1e-9, ROUNDING)


def by_heyoka(process: "subprocess.Popen[str]", problem: Mapping[str, object], tolerance: float) -> Timing:
    assert process.stdin and process.stdout
    print(json.dumps({**problem, "tolerance": tolerance}), file=process.stdin, flush=True)
    seconds, compiling, *answer = map(float, process.stdout.readline().split())
    return Timing(seconds, compiling, answer)


def by_taylor(name: str, tolerance: float) -> Timing:
    return simrun(name, {"integrator": json.dumps({"method": "taylor", "rtol": tolerance, "atol": tolerance})})


def taylor() -> Iterator[Row]:
    """simrun must be as accurate as heyoka turns out to be. At rounding that is chance, so each does its best."""
    if not HEYOKA_PYTHON.exists():
        return
    with subprocess.Popen([HEYOKA_PYTHON, HERE / "peers" / "heyoka_orbits.py"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        for name, problem, tolerances in problems():
            exact = by_heyoka(process, problem, 1e-19).answer
            for tolerance in tolerances:
                first = by_heyoka(process, problem, tolerance)
                wanted = error(first.answer, exact, 1)
                rtol = 1e-15 if tolerance == ROUNDING else tolerance_for(
                    partial(by_taylor, name), lambda run: error(run.answer, exact, 1) <= wanted, 30 * tolerance)
                rounds = [(by_taylor(name, rtol), by_heyoka(process, problem, tolerance)) for _ in range(5)]
                ours = min((pair[0] for pair in rounds), key=lambda run: run.seconds)
                theirs = min((pair[1] for pair in rounds), key=lambda run: run.seconds)
                reached = error(ours.answer, exact, 1)
                if reached > 10 * wanted:
                    raise RuntimeError(f"{name} has an error of {reached}, and heyoka's is {wanted}")
                goal = "rounding" if tolerance == ROUNDING else f"an error of {wanted:.0e}"
                yield ratio(f"taylor: {name}, to {goal}", 0.9, ours.seconds, theirs.seconds, "heyoka",
                            f"; errors {reached:.1e} and {wanted:.1e}; compiling {duration(ours.compiling)} and "
                            f"{duration(first.compiling)}")


BENCHMARKS = (taylor,)
