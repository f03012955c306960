"""A queueing network with classes, pre-emption and shared resources."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial

from measuring import (HERE, PEER_PYTHON, SIMRUN, Row, best_of, peak_megabytes, process_seconds, ratio, require_same,
                       scenario, timed)

COMPARED = ["network.red.mean_time", "network.amber.mean_time", "network.green.mean_time", "network.green.p90_time",
            "doctor.green.mean_wait", "triage.red.mean_wait", "nurse.utilization", "doctor.utilization"]


def emergency() -> Iterator[Row]:
    command = [str(SIMRUN), scenario("emergency"), "--summary", "-"]
    if PEER_PYTHON.exists():
        results = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["results"]
        simpy = timed(PEER_PYTHON, HERE / "peers" / "simpy_emergency.py", 20_000)
        require_same(simpy.answer, [results[name] for name in COMPARED], 0.1)
        ours = best_of(5, partial(process_seconds, *command))[0]
        yield ratio("an emergency department, 2e6 patients", 0.02, ours, 10 * simpy.seconds, "SimPy",
                    ", scaled up from a tenth of the run")
    longer = peak_megabytes(*command, "--set", "time.stop=2e6 h")
    yield Row("its memory, for ten times the patients", longer / peak_megabytes(*command), 1.1, f"{longer:.1f} MB")


BENCHMARKS = (emergency,)
