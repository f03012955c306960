"""Single runs: equations, events, the table, start-up and a queue."""

import json
import math
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import (BUILD, HERE, PEER_PYTHON, SIMRUN, Row, best_of, duration, error, odeint, peak_megabytes, peer,
                       process_seconds, race, ratio, require_same, scenario, simrun, timed)

# The reference solutions of the Test Set for IVP Solvers, and each problem's atol as a share of rtol.
STIFF_PROBLEMS = {
    "robertson": ([2.083340149701255e-08, 8.333360770334713e-14, 0.999999979166505], 1e-10),
    "hires": ([7.371312573325668e-4, 1.442485726316185e-4, 5.888729740967575e-5, 1.175651343283149e-3,
               2.386356198831331e-3, 6.238968252742796e-3, 2.849998395185769e-3, 2.850001604814231e-3], 1e-4),
    "van_der_pol": ([1.706167732170469, -8.928097010248125e-4], 1e-3),
}


def lorenz() -> Iterator[Row]:
    require_same(simrun("lorenz", {"time.stop": 5}).answer, odeint("lorenz", 5000).answer, 1e-9)
    command = [SIMRUN, scenario("lorenz"), "--set", "time.stop=1e5", "--summary", "-"]
    ours, theirs = best_of(3, partial(process_seconds, *command), lambda: odeint("lorenz", 10**8).seconds)
    yield ratio("Lorenz, RK4, 1e8 steps", 0.9, ours, theirs, "odeint")


def start_up() -> Iterator[Row]:
    small, derby, empty = best_of(200, partial(process_seconds, SIMRUN, scenario("spring")),
                                  partial(process_seconds, SIMRUN, scenario("derby")),
                                  partial(process_seconds, BUILD / "bench" / "peer_empty"))
    yield ratio("a small scenario, whole process", 3, small, empty, "an empty program")
    yield ratio("a converged derby run, whole process", 6, derby, empty, "an empty program")


def table() -> Iterator[Row]:
    command = [SIMRUN, scenario("lorenz"), "--set", "time.stop=5000"]
    ours, theirs, by_hand = best_of(5, partial(process_seconds, *command),
                                    partial(process_seconds, BUILD / "bench" / "peer_to_chars", 5 * 10**6),
                                    partial(process_seconds, BUILD / "bench" / "peer_lorenz_table", 5 * 10**6))
    yield ratio("a table of 5e6 rows", 1, ours, theirs, "to_chars", f"; RK4 and fmt by hand {duration(by_hand)}")
    yield Row("peak memory for that table", peak_megabytes(*command), 30, "", " MB")


def orbits() -> Iterator[Row]:
    for name in ("arenstorf", "pleiades"):
        exact = peer("gsl", name, 1e-15).answer
        yield race(f"{name}, to an error of 1e-8", 0.9,
                   lambda tolerance: simrun(name, {"integrator.rtol": tolerance, "integrator.atol": tolerance}),
                   {"odeint": partial(odeint, name), "GSL": partial(peer, "gsl", name)},
                   lambda timing: error(timing.answer, exact, 1) <= 1e-8)


def stiff() -> Iterator[Row]:
    version = subprocess.check_output([BUILD / "bench" / "peer_cvode", "version"], text=True).strip()
    for name, (exact, share) in STIFF_PROBLEMS.items():
        yield race(f"{name}, to an error of 1e-6", 0.33,
                   lambda tolerance: simrun(name, {"integrator.rtol": tolerance, "integrator.atol": tolerance * share}),
                   {f"CVODE {version}": lambda tolerance: peer("cvode", name, tolerance, tolerance * share)},
                   lambda timing: error(timing.answer, exact, 0) <= 1e-6)


def chain_scenario(size: int) -> str:
    """Diffusion with a quadratic loss, along a chain that is held at 1 at one end and at 0 at the other."""
    cells = ["1", *(f"u{i}" for i in range(size)), "0"]
    rates = {here: f"D*({left} - 2*{here} + {right}) - {here}^2"
             for left, here, right in zip(cells, cells[1:], cells[2:])}
    states = {f"u{i}": math.cos(math.pi / 2 * (i + 1) / (size + 1)) for i in range(size)}
    model = {"type": "equations", "states": states, "derivatives": rates}
    return json.dumps({"parameters": {"D": size**2}, "model": model, "time": {"stop": 1}})


def chain() -> Iterator[Row]:
    commands = []
    with tempfile.TemporaryDirectory() as folder:
        for size in (10**4, 10**5):
            path = Path(folder) / f"{size}.json"
            path.write_text(chain_scenario(size))
            commands.append([SIMRUN, path, "--summary", "-"])
        seconds, more_seconds = best_of(5, *(partial(process_seconds, *command) for command in commands))
        megabytes, more_megabytes = (peak_megabytes(*command) for command in commands)
    yield Row("a stiff chain of 1e4 states, whole process", seconds, 1, f"{megabytes:.0f} MB", " s")
    yield ratio("its time at 1e5 states", 12, more_seconds, seconds, "at 1e4")
    yield Row("its memory at 1e5 states", more_megabytes / megabytes, 12, f"{more_megabytes:.0f} MB")


def ball_at(time: float) -> list[float]:
    flight = 2 * math.sqrt(2 / 9.8)
    from_top = (time + flight / 2) % flight - flight / 2
    return [1 - 4.9 * from_top**2, -9.8 * from_top]


def events() -> Iterator[Row]:
    plain = {"integrator": "auto", "time.stop": "2000"}
    guarded = plain | {"events": '[{"name": "far", "when": "x + 2*y > 1000", "stop": true}]'}
    ours, theirs = best_of(20, lambda: simrun("lorenz", guarded).seconds, lambda: simrun("lorenz", plain).seconds)
    yield ratio("adaptive Lorenz with a distant guard", 1.5, ours, theirs, "without it")

    stop = json.loads(Path(scenario("bounces")).read_text())["time"]["stop"]
    require_same(simrun("bounces", {}).answer, ball_at(stop), 1e-4)
    ours = best_of(3, partial(process_seconds, SIMRUN, scenario("bounces"), "--summary", "-"))[0]
    peers = {"CVODE": (1, peer("cvode", "bounces", stop))}
    if PEER_PYTHON.exists():
        peers["SciPy"] = (10, timed(PEER_PYTHON, HERE / "peers" / "scipy_bounces.py", stop / 10))
    for name, (scale, timing) in peers.items():
        miss = error(timing.answer, ball_at(stop / scale), 1)
        yield ratio("1e5 bounces", 1, ours, scale * timing.seconds, name, f", with an error of {miss:.1g}")


def queue() -> Iterator[Row]:
    work = "M/M/1, 9e6 customers, all statistics"
    command = [SIMRUN, scenario("queue"), "--summary", "-"]
    require_same(peer("heap_queue", 1e7).answer, [9], 0.05)
    ours, theirs = best_of(5, partial(process_seconds, *command), lambda: peer("heap_queue", 1e7).seconds)
    yield ratio(work, 1.5, ours, theirs, "a bare heap loop")
    if PEER_PYTHON.exists():
        simpy = timed(PEER_PYTHON, HERE / "peers" / "simpy_queue.py", 1e6)
        require_same(simpy.answer, [9, 10, 10 * math.log(9), 8.1, 0.9], 0.15)
        yield ratio(work, 0.01, ours, 10 * simpy.seconds, "SimPy", ", scaled up from a tenth of the run")
    longer = peak_megabytes(*command, "--set", "time.stop=1e8")
    yield Row("its memory, for ten times the customers", longer / peak_megabytes(*command), 1.1, f"{longer:.1f} MB")


BENCHMARKS = (lorenz, start_up, table, orbits, stiff, chain, events, queue)
