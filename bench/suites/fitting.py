"""Fits."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial

from measuring import (HERE, ON_ONE_CORE, PEER_PYTHON, SIMRUN, Row, best_of, process_seconds, ratio, require_same,
                       timed)


def fit() -> Iterator[Row]:
    if not PEER_PYTHON.exists():
        return
    folder = HERE.parent / "scenarios" / "studies" / "twelve_subjects"
    command = [*ON_ONE_CORE, SIMRUN, folder / "two_compartments.json", "--threads", 1, "--quiet", "--summary", "-"]
    results = json.loads(subprocess.check_output([str(word) for word in command]))["results"]
    scipy = partial(timed, PEER_PYTHON, HERE / "peers" / "scipy_fit.py", folder)
    require_same([results[f"best.{name}"] for name in ("ka", "CL", "V1", "Q", "V2")], scipy().answer, 1e-4)
    ours, theirs = best_of(3, partial(process_seconds, *command), lambda: scipy().seconds)
    yield ratio("two compartments, fitted to 12 subjects", 0.02, ours, theirs, "SciPy")


BENCHMARKS = (fit,)
