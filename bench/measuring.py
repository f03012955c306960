"""Running the timed programs, and comparing what they find."""

import math
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build-bench"
SIMRUN = BUILD / "simrun"
ON_ONE_CORE = [shutil.which("taskset"), "--cpu-list", min(os.sched_getaffinity(0))]
PEER_PYTHON = BUILD / "peers" / "bin" / "python"


@dataclass
class Timing:
    seconds: float
    compiling: float
    answer: list[float]


@dataclass
class Row:
    """One line of the report. `figure` is simrun's time over the peer's unless `unit` says otherwise."""

    work: str
    figure: float
    target: float
    detail: str
    unit: str = "x"


def scenario(name: str) -> str:
    return str(HERE / "scenarios" / f"{name}.json")


def timed(*command: object) -> Timing:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True)
    seconds, compiling, *answer = map(float, done.stdout.split())
    return Timing(seconds, compiling, answer)


def peer(name: str, *arguments: object) -> Timing:
    return timed(BUILD / "bench" / f"peer_{name}", *arguments)


def odeint(*arguments: object) -> Timing:
    """The faster of its two builds."""
    return min((peer(name, *arguments) for name in ("odeint", "odeint_scalar")), key=lambda timing: timing.seconds)


def simrun(name: str, settings: Mapping[str, object]) -> Timing:
    words = [word for pair in settings.items() for word in pair]
    return timed(BUILD / "bench" / "simrun_timer", scenario(name), *words)


def process_seconds(*command: object) -> float:
    """A whole process, with its output thrown away."""
    words = [str(word) for word in command]
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    started = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(words[0], words, os.environ, file_actions=silence), 0)
    if status != 0:
        raise subprocess.CalledProcessError(status, words)
    return time.perf_counter() - started


def peak_megabytes(*command: object) -> float:
    """GNU time is used because a child of Python would be charged with Python's own memory."""
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          text=True, check=True)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def best_of(rounds: int, *contenders: Callable[[], float], seconds: float = 8) -> list[float]:
    """Each one's least time, in at least so many rounds and seconds.

    A shared machine has slow spells of some seconds. They take turns, so that one falls on all of them.
    """
    deadline = time.monotonic() + seconds
    times: list[list[float]] = []
    while len(times) < rounds or time.monotonic() < deadline:
        times.append([contender() for contender in contenders])
    return [min(column) for column in zip(*times)]


def error(answer: Sequence[float], exact: Sequence[float], floor: float) -> float:
    """The worst component's error, relative to its size or to `floor`, whichever is larger."""
    errors = [abs(found - wanted) / max(abs(wanted), floor) for found, wanted in zip(answer, exact)]
    return max(errors) if all(map(math.isfinite, errors)) else math.inf


def require_same(answer: Sequence[float], exact: Sequence[float], tolerance: float) -> None:
    if error(answer, exact, 1) > tolerance:
        raise RuntimeError(f"the two sides disagree: {answer} and {exact}")


def tolerance_for(solve: Callable[[float], Timing], is_accurate: Callable[[Timing], bool],
                  loosest: float = 1e-3) -> float:
    """The loosest tolerance, in quarter decades, that is accurate along with the next two, so that luck cannot win."""
    streak = 0
    for quarter in range(round(-4 * math.log10(loosest)), 61):
        streak = streak + 1 if is_accurate(solve(10 ** (-quarter / 4))) else 0
        if streak == 3:
            return float(10 ** (-(quarter - 2) / 4))
    raise RuntimeError("no tolerance reaches the accuracy wanted")


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def ratio(work: str, target: float, ours: float, theirs: float, peer_name: str, more: str = "") -> Row:
    return Row(work, ours / theirs, target, f"{duration(ours)}; {peer_name} {duration(theirs)}{more}")


Solve = Callable[[float], Timing]


def race(work: str, target: float, ours: Solve, peers: dict[str, Solve], is_accurate: Callable[[Timing], bool]) -> Row:
    """Each side runs at the loosest tolerance at which it is accurate."""
    runs = [partial(solve, tolerance_for(solve, is_accurate)) for solve in (ours, *peers.values())]
    rounds = [[run() for run in runs] for _ in range(15)]
    our_time, *times = (min(timing.seconds for timing in column) for column in zip(*rounds))
    fastest, name = min(zip(times, peers))
    compiling = min(timings[0].compiling for timings in rounds)
    return ratio(work, target, our_time, fastest, name, f"; reading and compiling {duration(compiling)}")
