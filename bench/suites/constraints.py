"""Differential-algebraic equations against IDA, and the growth of `root`."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import SIMRUN, Row, best_of, error, peak_megabytes, peer, process_seconds, race, ratio, simrun

# The reference solutions of the Test Set for IVP Solvers, and each problem's atol as a share of rtol.
PROBLEMS = {
    "akzo_nobel": ([0.1150794920661702, 0.1203831471567715e-2, 0.1611562887407974, 0.3656156421249283e-3,
                    0.1708010885264404e-1, 0.4873531310307455e-2], 1e-3),
    "transistor_amplifier": ([-0.5562145012262709e-2, 3.006522471903042, 2.849958788608128, 2.926422536206241,
                              2.704617865010554, 2.761837778393145, 4.770927631616772, 1.236995868091548], 1),
    "car_axis": ([0.04934557842754028, 0.4969894602301712, 1.041742524885422, 0.3739110272653613], 1),
}


def constraints() -> Iterator[Row]:
    for name, (exact, share) in PROBLEMS.items():
        yield race(f"{name}, to an error of 1e-6", 0.5,
                   lambda tolerance: simrun(f"../../scenarios/constraints/{name}",
                                            {"integrator.rtol": tolerance, "integrator.atol": tolerance * share,
                                             "expect": "null"}),
                   {"IDA": lambda tolerance: peer("ida", name, tolerance, tolerance * share)},
                   lambda timing: error(timing.answer, exact, share) <= 1e-6)


def root_growth() -> Iterator[Row]:
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "root.json"
        for size in (100, 1000):
            model = {"type": "root", "unknowns": {f"x{i}": 1 for i in range(size)},
                     "equations": [f"x{i}^2 - {i + 1}" for i in range(size)]}
            path.write_text(json.dumps({"model": model}))
            seconds += best_of(5, partial(process_seconds, SIMRUN, path), seconds=1)
        yield ratio("root, 1,000 unknowns", 12, seconds[1], seconds[0], "100 unknowns")
        yield Row("its memory", peak_megabytes(SIMRUN, path), 30, "", " MB")


BENCHMARKS = (constraints, root_growth)
