"""Work that the other benchmarks do not cover, to see whether their gains are general."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial

from measuring import (ON_ONE_CORE, SIMRUN, Row, best_of, error, peer, process_seconds, race, ratio, require_same,
                       scenario, simrun)


def pendulum() -> Iterator[Row]:
    require_same(simrun("pendulum", {}).answer, peer("workloads", "pendulum", 2 * 10**6).answer, 1e-8)
    ours, theirs = best_of(5, lambda: simrun("pendulum", {}).seconds,
                           lambda: peer("workloads", "pendulum", 2 * 10**6).seconds)
    yield ratio("a forced pendulum, RK4, 2e6 steps", 1, ours, theirs, "odeint")


def network() -> Iterator[Row]:
    exact = peer("workloads", "network", 1e-15).answer
    yield race("a network of 50 states, to 1e-8", 1,
               lambda tolerance: simrun("network", {"integrator.rtol": tolerance, "integrator.atol": tolerance}),
               {"odeint": partial(peer, "workloads", "network")}, lambda timing: error(timing.answer, exact, 1) <= 1e-8)


def tandem() -> Iterator[Row]:
    require_same(peer("workloads", "tandem", 1e6).answer, [4], 0.05)
    ours, theirs = best_of(3, partial(process_seconds, SIMRUN, scenario("tandem"), "--summary", "-"),
                           lambda: peer("workloads", "tandem", 1e6).seconds)
    yield ratio("ten stations in a row, all statistics", 1.5, ours, theirs, "a bare heap loop")


def throws() -> Iterator[Row]:
    command = [*ON_ONE_CORE, SIMRUN, scenario("throws"), "--quiet", "--summary", "-"]
    summary = json.loads(subprocess.check_output([str(word) for word in command]))
    require_same([summary["results"]["final.x.max"]], peer("workloads", "throws", 10**5).answer, 1e-7)
    ours, theirs = best_of(8, partial(process_seconds, *command), lambda: peer("workloads", "throws", 10**5).seconds)
    yield ratio("a sweep of 1e5 throws, each to its landing", 0.5, ours, theirs, "a loop over odeint")


BENCHMARKS = (pendulum, network, tandem, throws)
