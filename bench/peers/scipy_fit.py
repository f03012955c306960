"""scipy_fit.py FOLDER: two compartments with oral doses, fitted to many subjects by least_squares over solve_ivp."""

import csv
import math
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scipy.integrate import solve_ivp  # type: ignore[import]
from scipy.optimize import least_squares  # type: ignore[import]

Rows = list[tuple[float, float]]
START = [1.0, 3.0, 30.0, 4.0, 40.0]


def by_subject(path: Path, column: str) -> dict[str, Rows]:
    rows: dict[str, Rows] = defaultdict(list)
    with path.open() as file:
        for row in csv.DictReader(file):
            rows[row["ID"]].append((float(row["time"]), float(row[column])))
    return rows


def concentrations(values: Sequence[float], doses: Rows, times: list[float]) -> list[float]:
    ka, clearance, v1, flow, v2 = map(float, values)

    def rates(_t: float, state: Sequence[float]) -> list[float]:
        gut, central, tissue = state
        exchange = flow * (central / v1 - tissue / v2)
        return [-ka * gut, ka * gut - clearance * central / v1 - exchange, exchange]

    state = [0.0, 0.0, 0.0]
    found: list[float] = []
    for (start, amount), stop in zip(doses, [when for when, _ in doses[1:]] + [times[-1]]):
        state[0] += amount
        inside = [when for when in times if start < when <= stop]
        solution = solve_ivp(rates, (start, stop), state, "DOP853", sorted({*inside, stop}), rtol=1e-8, atol=1e-10)
        found += list(solution.y[1][:len(inside)] / v1)
        state = list(solution.y[:, -1])
    return found


def main() -> None:
    started = time.perf_counter()
    folder = Path(sys.argv[1])
    doses, samples = by_subject(folder / "doses.csv", "amount"), by_subject(folder / "samples.csv", "conc")

    def residuals(values: Sequence[float]) -> list[float]:
        return [math.log(fitted / measured) for subject, rows in samples.items() for fitted, (_, measured)
                in zip(concentrations(values, doses[subject], [when for when, _ in rows]), rows)]

    # The default step for differences is lost in the error of solve_ivp, and ends 0.1% short of the optimum.
    best = least_squares(residuals, START, bounds=(0.01, math.inf), x_scale="jac", diff_step=1e-5, ftol=1e-10)
    print(time.perf_counter() - started, 0, *best.x)


if __name__ == "__main__":
    main()
