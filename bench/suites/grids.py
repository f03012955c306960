"""Large ranges beside hand-written loops and CVODE. Every time is that of a whole process."""

import json
import math
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import (BUILD, ON_ONE_CORE, SIMRUN, Row, best_of, duration, peak_megabytes, peer, process_seconds, ratio,
                       require_same, scenario)

Scenario = dict[str, object]
GRIDS = BUILD / "bench" / "peer_grids"


def stepped(size: int, method: str, step: float, shown: str, parameters: Scenario, **model: object) -> Scenario:
    sizes: Scenario = {"N": size, "steps": 1}
    return {"parameters": sizes | parameters, "model": model | {"type": "equations"},
            "integrator": {"method": method, "step": step}, "time": {"stop": f"steps*{step}"},
            "output": {"at": [f"steps*{step}"], "columns": [shown], "results": [shown]}}


def inside(size: int, step: float, rate: str, parameters: Scenario, **model: object) -> Scenario:
    return stepped(size, "euler", step, "u[N/2]", parameters, states={"u[i=0..N-1]": "sin(0.01*i)"},
                   derivatives={"u[0..1]": 0, "u[i=2..N-3]": rate, "u[N-2..N-1]": 0}, **model)


def lorenz96(size: int, _: Path) -> Scenario:
    rate = "(x[mod(i + 1, N)] - x[mod(i - 2, N)])*x[mod(i - 1, N)] - x[i] + 8"
    return stepped(size, "rk4", 0.001, "x[0]", {}, states={"x[i=0..N-1]": "8 + sin(i)"},
                   derivatives={"x[i=0..N-1]": rate})


def limiter(size: int, _: Path) -> Scenario:
    flux = "u[i] + 0.25*(max(0, min(d[i], d[i+1])) + min(0, max(d[i], d[i+1])))"
    return inside(size, 0.5, "F[i-1] - F[i]", {}, define={"d[i=1..N-1]": "u[i] - u[i-1]", "F[i=1..N-2]": flux})


def conduction(size: int, folder: Path) -> Scenario:
    (folder / "k.csv").write_text("".join(f"{(1 + i % 7) / 16}\n" for i in range(size)))
    return inside(size, 1, "k[i]*(u[i+1] - u[i]) - k[i-1]*(u[i] - u[i-1])", {"k": {"file": "k.csv"}})


def network(size: int, folder: Path) -> Scenario:
    rows = (",".join(str(((i * size + j) * 7 % 11 - 5) / 64) for j in range(size)) for i in range(size))
    (folder / "w.csv").write_text("\n".join(rows) + "\n")
    return stepped(size, "euler", 0.001, "x[0]", {"W": {"file": "w.csv"}}, states={"x[i=0..N-1]": "sin(i)"},
                   derivatives={"x[i=0..N-1]": "tanh(sum(j=0..N-1, W[i][j]*x[j])) - x[i]"})


def gray_scott(_size: int, _: Path) -> Scenario:
    return dict(json.loads(Path(scenario("gray_scott")).read_text()))


def only_result(*command: object) -> float:
    summary = json.loads(subprocess.check_output([*map(str, command), "--summary", "-"], stderr=subprocess.DEVNULL))
    return float(next(iter(summary["results"].values())))


def grids() -> Iterator[Row]:
    for job, size, steps in ((gray_scott, 256, 2000), (lorenz96, 20_000, 2000), (limiter, 50_000, 5000),
                             (conduction, 50_000, 20_000), (network, 400, 20_000)):
        with tempfile.TemporaryDirectory() as name:
            path = Path(name) / "job.json"
            path.write_text(json.dumps(job(size, path.parent)))
            ours = [*ON_ONE_CORE, SIMRUN, path, "--set", f"steps={steps}", "--threads", 1]
            theirs = [*ON_ONE_CORE, GRIDS, job.__name__, size, steps]
            require_same([only_result(*ours)], peer("grids", job.__name__, size, steps).answer, 1e-6)
            our_time, their_time = best_of(5, partial(process_seconds, *ours), partial(process_seconds, *theirs))
        yield ratio(f"{job.__name__.replace('_', ' ')}, size {size:,}, {steps:,} steps", 1, our_time, their_time, "C++")


def large_grid() -> Iterator[Row]:
    command = [SIMRUN, scenario("gray_scott"), "--set", "N=1024"]
    one, two = best_of(3, *(partial(process_seconds, *command, "--set", "steps=500", "--threads", n) for n in (1, 2)))
    yield ratio("gray scott at 1,024^2 on two threads", 0.625, two, one, "on one")
    megabytes = peak_megabytes(*command, "--set", "steps=10")
    yield Row("its memory", megabytes, round(30 + 2 * 2 * 16.8), "Euler's method has two vectors", " MB")
    seconds, = best_of(5, partial(process_seconds, *command, "--set", "steps=1", "--threads", 1))
    yield Row("reading and compiling it, and one step", seconds, 0.1, duration(seconds), " s")
    whole = [*command, "--set", "steps=10", "--set", "output.columns=null", "--set", "output.results=null"]
    seconds, = best_of(5, partial(process_seconds, SIMRUN, "check", *whole[1:]))
    yield Row("reading it, with every element a column and a result", seconds, 0.1, duration(seconds), " s")
    megabytes = peak_megabytes(*whole, "-o", "/dev/null", "--summary", "/dev/null")
    yield Row("its memory, writing them all", megabytes, round(30 + 2 * 2 * 16.8), "3,145,728 results", " MB")


def plate() -> Iterator[Row]:
    side, stop = 200, 0.1
    angles = (k * math.pi / (side + 1) for k in range(1, side + 1, 2))
    exact = sum(2 / (side + 1) / math.tan(angle / 2) * math.sin(angle * (side // 2))
                * math.exp(-(2 * (side + 1) * math.sin(angle / 2))**2 * stop) for angle in angles)**2
    key, middle = "u[i=1..N][j=1..N]", "u[N/2][N/2]"
    rate = ("(N + 1)^2*(if(i > 1, u[i-1][j], 0) + if(i < N, u[i+1][j], 0) + if(j > 1, u[i][j-1], 0)"
            " + if(j < N, u[i][j+1], 0) - 4*u[i][j])")
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "plate.json"
        path.write_text(json.dumps({
            "parameters": {"N": side}, "model": {"type": "equations", "states": {key: 1}, "derivatives": {key: rate}},
            "time": {"stop": stop}, "output": {"at": [stop], "columns": [middle], "results": [middle]}}))

        def seconds_at_accuracy(solver: str) -> float:
            for tolerance in (10 ** (-half / 2) for half in range(10, 20)):
                ours = [SIMRUN, path, "--set", f"integrator.rtol={tolerance}", "--set", f"integrator.atol={tolerance}"]
                command = ours if solver == "simrun" else [BUILD / "bench" / "peer_cvode_plate", solver, tolerance]
                found = only_result(*ours) if solver == "simrun" else peer("cvode_plate", solver, tolerance).answer[0]
                if abs(found - exact) <= 1e-6:
                    return best_of(2, partial(process_seconds, *ON_ONE_CORE, *command))[0]
            return math.inf

        their_time, solver = min((seconds_at_accuracy(solver), solver) for solver in ("gmres", "klu"))
        yield ratio("heat on 200^2 cells, to an error of 1e-6", 1, seconds_at_accuracy("simrun"), their_time,
                    f"CVODE with {solver.upper()}")


BENCHMARKS = (grids, large_grid, plate)
