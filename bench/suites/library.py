"""The library: setting a value and running again."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

from measuring import BUILD, ON_ONE_CORE, SIMRUN, Row, best_of, process_seconds, ratio, require_same, scenario, timed


def reruns() -> Iterator[Row]:
    count = 10_000
    for name, path, low, high in (("spring", "c", 0.1, 2), ("decay", "k", 0.5, 2)):
        study = json.dumps({"sweep": {path: {"from": low, "to": high, "count": count}}})
        sweep = [*ON_ONE_CORE, shutil.which("env"), "SIMRUN_NO_LANES=1", SIMRUN, scenario(name), "--threads", 1,
                 "--set", f"study={study}", "--quiet", "--summary", "-"]
        again = partial(timed, *ON_ONE_CORE, BUILD / "bench" / "rerun_timer", scenario(name), path, low, high, count,
                        "final.x")
        summary = json.loads(subprocess.check_output([str(word) for word in sweep]))
        require_same(again().answer, [summary["results"]["final.x.min"]], 1e-9)
        ours, theirs = best_of(5, lambda: again().seconds, partial(process_seconds, *sweep))
        yield ratio(f"1e4 edits and runs of {name}", 2, ours, theirs, "a sweep without lanes")


BENCHMARKS = (reruns,)
