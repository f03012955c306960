"""Sweeps, and derivatives."""

import csv
import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from measuring import (HERE, ON_ONE_CORE, SIMRUN, Row, Timing, best_of, duration, error, odeint, peak_megabytes, peer,
                       process_seconds, ratio, require_same, scenario, simrun)


def sweep() -> Iterator[Row]:
    command = [SIMRUN, scenario("lorenz_sweep")]
    summary = json.loads(subprocess.check_output([str(word) for word in (*command, "--quiet", "--summary", "-")]))
    require_same([summary["results"]["final.x.min"]], odeint("sweep", 10**5).answer, 1e-9)
    require_same([summary["results"]["final.x.min"]], peer("lanes", 10**5).answer, 1e-9)
    one, two, theirs, by_hand = best_of(8, partial(process_seconds, *ON_ONE_CORE, *command, "--threads", 1),
                                        partial(process_seconds, *command, "--threads", 2),
                                        lambda: odeint("sweep", 10**5).seconds, lambda: peer("lanes", 10**5).seconds)
    yield ratio("a sweep of 1e5 Lorenz runs, on one core", 0.12, one, theirs, "a loop over odeint",
                f"; hand-written AVX2 {duration(by_hand)}")
    yield ratio("the same on two threads", round(1 / 1.8, 3), two, one, "on one")

    adaptive = [*ON_ONE_CORE, *command, "--set", "integrator=auto", "--threads", 1]
    in_lanes, alone = best_of(2, partial(process_seconds, *adaptive),
                              partial(process_seconds, shutil.which("env"), "SIMRUN_NO_LANES=1", *adaptive))
    yield ratio("the same with adaptive steps, in lanes", 1, in_lanes, alone, "without lanes")


def sweep_race(work: str, target: float, name: str, columns: list[str], atol_share: float, floor: float,
               peer_name: str, solve: Callable[[float], Timing]) -> Row:
    """Each side runs at the loosest tolerance, in half decades, at which every member is accurate to 1e-6."""
    def command(tolerance: float) -> list[object]:
        return [*ON_ONE_CORE, SIMRUN, scenario(name), "--threads", 1, "--quiet",
                "--set", f"integrator.rtol={tolerance}", "--set", f"integrator.atol={tolerance * atol_share}"]

    def our_answer(tolerance: float) -> list[float]:
        table = subprocess.check_output([str(word) for word in command(tolerance)], text=True)
        return [float(row[column]) for row in csv.DictReader(table.splitlines()) for column in columns]

    exact = solve(1e-12).answer
    tolerances = [10 ** (-half / 2) for half in range(10, 23)]
    ours = next(each for each in tolerances if error(our_answer(each), exact, floor) <= 1e-6)
    theirs = next(each for each in tolerances if error(solve(each).answer, exact, floor) <= 1e-6)
    our_time, their_time = best_of(8, partial(process_seconds, *command(ours)), lambda: solve(theirs).seconds)
    return ratio(work, target, our_time, their_time, peer_name, f"; at rtol {ours:.0e} and {theirs:.0e}")


def pid_sweep() -> Iterator[Row]:
    yield sweep_race("1e4 saturating PID loops, with overshoot and settling time", 0.5, "pid_sweep",
                     ["overshoot", "settling_time"], 1e-4, 1, "a loop over odeint", partial(peer, "pid"))


def stiff_sweep() -> Iterator[Row]:
    share = 1e-10
    yield sweep_race("2,000 Robertson problems", 0.05, "robertson_sweep", ["final.y1", "final.y2", "final.y3"], share,
                     0, "a loop over CVODE", lambda rtol: peer("cvode", "robertson_sweep", rtol, share * rtol))


def guarded_sweep() -> Iterator[Row]:
    command = [*ON_ONE_CORE, SIMRUN, scenario("throws"), "--threads", 1, "--set", "study.sweep.angle.count=1e4",
               "--set", 'integrator={"method": "rk4", "step": 0.01}']
    in_lanes, alone = best_of(2, partial(process_seconds, *command),
                              partial(process_seconds, shutil.which("env"), "SIMRUN_NO_LANES=1", *command))
    yield ratio("1e4 throws by RK4, in lanes", 0.25, in_lanes, alone, "without lanes")


def many_members() -> Iterator[Row]:
    study = {"replications": 1e7, "sample": {"rho": {"uniform": {"min": 20, "max": 30}}}}
    megabytes = peak_megabytes(SIMRUN, scenario("lorenz"), "--set", "time.stop=0.01", "--set",
                               f"study={json.dumps(study)}")
    yield Row("peak memory for 1e7 short replications", megabytes, 200, "", " MB")


def gradient() -> Iterator[Row]:
    example = json.loads((HERE.parent / "scenarios" / "derby" / "sensitivities.json").read_text())
    ours, plain = best_of(7, lambda: simrun("derby", {"study": json.dumps(example["study"])}).seconds,
                          lambda: simrun("derby", {}).seconds)
    yield ratio("the derby's gradient for 17 values", 4, ours, plain, "a plain run")


def adjoint() -> Iterator[Row]:
    size = 1000
    chain = {"parameters": {"k": [1 + i / size for i in range(size)]}, "time": {"stop": 20},
             "model": {"type": "equations", "states": {f"x[i=0..{size - 1}]": "sin(i)"},
                       "derivatives": {f"x[i=0..{size - 1}]": f"k[i]*(x[mod(i + 1, {size})] - x[i]) - x[i]^3"}}}
    with tempfile.TemporaryDirectory() as folder:
        def seconds(count: int) -> float:
            study = {"sensitivity": {"of": "final.x[0]", "to": [f"k[{i}]" for i in range(count)], "method": "adjoint"}}
            (Path(folder) / "chain.json").write_text(json.dumps(chain | {"study": study}))
            return simrun(str(Path(folder) / "chain"), {}).seconds
        many, few = best_of(3, partial(seconds, size), partial(seconds, 10))
    yield ratio("the adjoint by 1000 parameters", 2, many, few, "by 10")


BENCHMARKS = (sweep, pid_sweep, stiff_sweep, guarded_sweep, many_members, gradient, adjoint)
