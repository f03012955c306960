"""Models that are made of tables and parts."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from measuring import HERE, PEER_PYTHON, SIMRUN, Row, best_of, process_seconds, ratio, require_same, timed

CAR = HERE.parent / "scenarios" / "car"


def car() -> Iterator[Row]:
    work = "a car with gears and cruise control, 60 s"
    command = [str(SIMRUN), str(CAR / "car.json"), "--summary", "-"]
    ours = best_of(5, partial(process_seconds, *command))[0]
    yield Row(work, ours, 0.2, "the whole process", "s")
    if PEER_PYTHON.exists():
        results = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["results"]
        scipy = timed(PEER_PYTHON, HERE / "peers" / "scipy_car.py", CAR / "torque_map.csv", 1e-8)
        require_same(scipy.answer, [results[name] for name in ("final.v", "up.count", "up.last")], 1e-6)
        yield ratio(work, 0.05, ours, scipy.seconds, "SciPy")


def lookups() -> Iterator[Row]:
    """Without location, so that both runs take the same steps. The argument sweeps the whole axis many times."""
    def contender(points: int, folder: str) -> Callable[[], float]:
        Path(folder, f"{points}.csv").write_text("".join(f"{k / (points - 1)},{k % 7}\n" for k in range(points)))
        path = Path(folder, f"{points}.json")
        path.write_text(json.dumps({
            "tables": {"curve": {"file": f"{points}.csv"}},
            "model": {"type": "equations", "states": {"y": 0}, "derivatives": {"y": "curve(0.5 + 0.5*sin(t))"}},
            "integrator": {"method": "rk4", "step": 1e-5, "locate_events": False}, "time": {"stop": 200},
        }))
        return partial(process_seconds, SIMRUN, path, "--summary", "-")

    with tempfile.TemporaryDirectory() as folder:
        large, small = best_of(5, contender(100_000, folder), contender(10, folder))
    yield ratio("8e7 lookups in a table of 1e5 points", 2, large, small, "10 points")


BENCHMARKS = (car, lookups)
