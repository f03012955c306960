"""How time and memory grow when a job becomes ten times larger. The peer is simrun itself, on the smaller job."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from measuring import SIMRUN, Row

Scenario = dict[str, object]
# Ten, and an allowance for sorting and for outgrowing the processor's caches.
TARGET = 15


def equations(stop: float = 1, **keys: object) -> Scenario:
    decay: Scenario = {"type": "equations", "states": {"x": 1}, "derivatives": {"x": "-x"}}
    return {"model": decay | keys, "time": {"stop": stop}, "output": {"at": [stop]}}


def states(n: int, _: Path) -> Scenario:
    return equations(states={f"x{i}": 1 for i in range(n)},
                     derivatives={f"x{i}": f"x{(i + 1) % n} - 2*x{i}" for i in range(n)})


def array_elements(n: int, _: Path) -> Scenario:
    return equations(states={f"x[i=0..{n - 1}]": 1}, derivatives={f"x[i=0..{n - 1}]": f"x[mod(i+1, {n})] - 2*x[i]"})


def crossing_elements(n: int, _: Path) -> Scenario:
    return equations(states={f"x[i=1..{n}]": f"i/{n + 1}"}, derivatives={f"x[i=1..{n}]": "-1 - 0.1*abs(x[i])"})


def sticking_blocks(n: int, _: Path) -> Scenario:
    return equations(states={f"x[i=1..{n}]": f"0.9*i/{n}"}, derivatives={f"x[i=1..{n}]": "-sign(x[i])"})


def sticking_springs(n: int, _: Path) -> Scenario:
    return equations(9, states={f"x[i=1..{n}]": f"i/{n}", f"v[i=1..{n}]": 1},
                     derivatives={f"x[i=1..{n}]": "v[i]", f"v[i=1..{n}]": "-x[i] - 0.4*sign(v[i])"})


def empty_cells(n: int, _: Path) -> Scenario:
    return equations(states={f"x[i=1..{n}]": 0}, nonnegative=["x"],
                     derivatives={f"x[i=1..{n}]": "if(i > 1, x[i-1], 1) - x[i] + 0.01"})


def whole_arrays(n: int, folder: Path) -> Scenario:
    return {**array_elements(n, folder), "output": {"every": 0.5, "summary": "summary.json"}}


def swept_arrays(n: int, folder: Path) -> Scenario:
    return {**whole_arrays(n, folder), "study": {"sweep": {"time.stop": [0.5, 1]}}}


def spikes_beside_mean(n: int, _: Path) -> Scenario:
    spike = {"name": f"spike[i=1..{n}]", "when": "x[i] > 1", "set": {"x[i]": 0}}
    low = {"name": "low", "when": f"sum(i=1..{n}, x[i])/{n} < 0.6"}
    return {**equations(states={f"x[i=1..{n}]": 0}, derivatives={f"x[i=1..{n}]": f"1.5 + i/{n} - x[i]"},
                        events=[spike, low]), "output": {"at": [1], "columns": ["x[1]"], "results": ["low"]}}


def coupled_crossings(n: int, _: Path) -> Scenario:
    rate = f"x[mod(i+1, {n})] - 2*x[i] + x[mod(i-1, {n})] - 1 - 0.1*abs(x[i])"
    return equations(states={f"x[i=0..{n - 1}]": "0.5 + 0.4*sin(0.3*i)"}, derivatives={f"x[i=0..{n - 1}]": rate})


def distinct_delays(n: int, _: Path) -> Scenario:
    return equations(5, states={f"x[i=1..{n}]": 1}, derivatives={f"x[i=1..{n}]": f"-delay(x[i], 1 + sqrt(i/{n}))"})


def fleet(n: int) -> list[Scenario]:
    return [{"name": f"a{i}", "waypoints": [[0, 0], [0, 0.05 + 0.05 * i / n]], "speed": 250, "step": 1}
            for i in range(n)]


def finishing_actors(n: int, _: Path) -> Scenario:
    return {"model": {"type": "actors", "actors": fleet(n), "waypoint_rows": "own"}}


def sampled_actors(n: int, _: Path) -> Scenario:
    return {"model": {"type": "actors", "actors": fleet(n)}, "output": {"every": 1}}


def unknowns(n: int, _: Path) -> Scenario:
    residuals = [f"x[{i + 1}]^2 - 2" for i in range(n)]
    return {"model": {"type": "root", "unknowns": {f"x[i=1..{n}]": 1}, "equations": residuals}}


def lag(n: int, _: Path) -> Scenario:
    return {"model": {"type": "recurrence", "steps": 2 * n, "states": {"x[i=1..1000]": "i"},
                      "update": {"x[i=1..1000]": f"x[i][n-{n}]/2 + 1"}}, "output": {"at": [2 * n]}}


def parameters(n: int, _: Path) -> Scenario:
    chain = {f"p{i}": f"p{i + 1} + 0.001" for i in range(n)}
    return {**equations(derivatives={"x": "-x/p0"}), "parameters": {**chain, f"p{n}": "1"}}


def terms(n: int, _: Path) -> Scenario:
    return equations(derivatives={"x": "+".join(f"1/(x + {i + 1})^2" for i in range(n))})


def events(n: int, _: Path) -> Scenario:
    return equations(events=[{"name": f"e{i}", "at": [(i + 0.5) / n], "set": {"x": 1}} for i in range(n)])


def firings(n: int, _: Path) -> Scenario:
    return equations(n, derivatives={"x": -1}, events=[{"name": "refill", "when": "x < 0", "set": {"x": 1}}])


def data_rows(n: int, folder: Path) -> Scenario:
    (folder / "u.csv").write_text("t,u\n" + "".join(f"{i},{i % 7}.5\n" for i in range(n)))
    return equations(n, derivatives={"x": "u"}, inputs={"u": {"file": "u.csv", "time": "t", "column": "u"}})


def steps_and_rows(n: int, _: Path) -> Scenario:
    return {**equations(), "integrator": {"method": "rk4", "step": 1 / n}, "output": {}}


def members(n: int, _: Path) -> Scenario:
    return {**equations(derivatives={"x": "-k*x"}), "parameters": {"k": 1},
            "study": {"sweep": {"k": {"from": 1, "to": 2, "count": n}}}}


def crowd(n: int, **keys: object) -> dict[str, object]:
    side = 2 * n ** 0.5
    return {"box": {"min": [0, 0], "max": [side, side], "periodic": True},
            "bodies": [{"count": n, "radius": 0.5, "lattice": "square", "kT": 1}], **keys}


def balls(n: int, _: Path) -> Scenario:
    return {"model": crowd(n, type="balls"), "time": {"stop": 10}, "output": {"at": [10]}}


def particles(n: int, _: Path) -> Scenario:
    forces = [{"type": "lennard_jones", "epsilon": 1, "sigma": 1, "cutoff": 2.5}]
    return {"model": crowd(n, type="particles", forces=forces), "integrator": {"method": "verlet", "step": 0.005},
            "time": {"stop": 1}, "output": {"at": [1]}}


USUAL_SIZES: dict[Callable[[int, Path], Scenario], int] = {
    states: 2_000, array_elements: 5_000, parameters: 5_000, terms: 5_000, events: 200, firings: 20_000,
    data_rows: 50_000, steps_and_rows: 500_000, members: 10_000, balls: 2_000, particles: 2_000,
    crossing_elements: 1_000, coupled_crossings: 1_000, distinct_delays: 100, finishing_actors: 200,
    sticking_blocks: 200, sticking_springs: 100, sampled_actors: 200, whole_arrays: 100_000,
    unknowns: 100, lag: 1_000, swept_arrays: 20_000, spikes_beside_mean: 3_000, empty_cells: 150,
}


def cost(job: Callable[[int, Path], Scenario], size: int) -> tuple[float, float]:
    """Processor seconds and peak megabytes. GNU time is asked for memory, as a child of Python starts with Python's."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job(size, folder)))
        command = ["/usr/bin/time", "-f%M", "-o", "peak", str(SIMRUN), "job.json", "--quiet", "--threads", "1"]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"{job.__name__} failed at size {size}")
        return usage.ru_utime + usage.ru_stime, int((folder / "peak").read_text()) / 1024


def growth() -> Iterator[Row]:
    for job, size in USUAL_SIZES.items():
        rounds = [(cost(job, size), cost(job, 10 * size)) for _ in range(5)]
        (seconds, memory), (more_seconds, more_memory) = (min(costs) for costs in zip(*rounds))
        work = f"{job.__name__.replace('_', ' ')}, {size:,} to {10 * size:,}"
        yield Row(f"{work}: time", more_seconds / seconds, TARGET, f"{seconds:.3f} s, {more_seconds:.3f} s")
        yield Row(f"{work}: memory", more_memory / memory, TARGET, f"{memory:.0f} MiB, {more_memory:.0f} MiB")


BENCHMARKS = (growth,)
