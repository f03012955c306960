"""Hard spheres: the rate of collisions, and how cost and memory grow with their number."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import BUILD, SIMRUN, Row, best_of, peak_megabytes, process_seconds, ratio, require_same, scenario

# Smallenburg's EDMD is not packaged. Side by side it took 0.81 of this build's time, and the target is 0.9 of that.
BASELINE = BUILD / "a28e2e6" / "build" / "simrun"


def command(cells: int, packing: float, stop: float, program: Path = SIMRUN) -> list[str]:
    settings = {"cells": cells, "packing": packing, "time.stop": stop}
    words = [word for path, value in settings.items() for word in ("--set", f"{path}={value}")]
    return [str(program), scenario("hard_spheres"), "--summary", "-", "--threads", "1", *words]


def timed_run(cells: int, packing: float, stop: float, program: Path = SIMRUN) -> tuple[float, dict[str, float]]:
    """The seconds that the whole process takes, and its results."""
    started = time.perf_counter()
    done = subprocess.run(command(cells, packing, stop, program), capture_output=True, check=True)
    seconds = time.perf_counter() - started
    results: dict[str, float] = json.loads(done.stdout)["results"]
    require_same([results["max_overlap"], results["energy_drift"]], [0, 0], 1e-10)
    return seconds, results


def hard_spheres() -> Iterator[Row]:
    if not BASELINE.exists():
        print("the hard spheres need a build of commit a28e2e6, which bench/run makes from the repository's history")
        return
    for packing, stop in ((0.30, 30), (0.45, 15)):
        rounds = [[timed_run(14, packing, stop, program) for program in (SIMRUN, BASELINE)] for _ in range(3)]
        carnahan_starling = (1 + packing + packing**2 - packing**3) / (1 - packing)**3
        require_same([results["compressibility"] for _, results in rounds[0]], [carnahan_starling] * 2, 0.02)
        ours, theirs = (min(seconds / results["collisions"] for seconds, results in runs) for runs in zip(*rounds))
        yield ratio(f"a collision of 10,976 spheres, packing {packing:.2f}", 0.73, ours, theirs, "commit a28e2e6")


def many_spheres() -> Iterator[Row]:
    costs = []
    for cells in (14, 29, 63):
        rounds = 1 if cells > 50 else 3
        setting_up = min(timed_run(cells, 0.45, 0)[0] for _ in range(rounds))
        seconds, results = min((timed_run(cells, 0.45, 0.4) for _ in range(rounds)), key=lambda run: run[0])
        costs.append((seconds - setting_up) / results["collisions"])
    for name, cost in zip(("1e5", "1e6"), costs[1:]):
        yield ratio(f"a collision among {name} spheres", 2, cost, costs[0], "among 1e4")
    megabytes = peak_megabytes(*command(63, 0.45, 0.05))
    yield Row("memory for each of 1e6 spheres", megabytes * 1e6 / (4 * 63**3), 1000, "", " B")


def plotting() -> Iterator[Row]:
    gas = {"type": "balls", "box": {"min": [0, 0], "max": [100, 100]},
           "bodies": {"count": 5000, "radius": 0.4, "kT": 1}}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "gas.json"
        path.write_text(json.dumps({"model": gas, "time": {"stop": 20}}))
        plain = (SIMRUN, path, "--summary", "-")
        drawn, alone = best_of(5, lambda: process_seconds(*plain, "--plot", Path(folder) / "gas.svg"),
                               lambda: process_seconds(*plain))
    yield ratio("5,000 discs with --plot", 1.2, drawn, alone, "without it")


BENCHMARKS = (hard_spheres, many_spheres, plotting)
