"""Particles: the Lennard-Jones melt against LAMMPS, and its cost from ten thousand atoms to a million."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

from measuring import (HERE, SIMRUN, Row, Timing, best_of, duration, peak_megabytes, process_seconds, ratio,
                       require_same, scenario)


def melt_command(cells: int, steps: int, threads: int = 1) -> list[str]:
    return [str(SIMRUN), scenario("melt"), "--set", f"cells={cells}", "--set", f"steps={steps}",
            "--threads", str(threads), "--summary", "-", "--quiet"]


def lammps(skin: float) -> Timing:
    """Its own time for the steps alone, and the energies of an atom at the end."""
    text = subprocess.check_output(["lmp", "-sf", "opt", "-log", "none", "-var", "skin", str(skin), "-in",
                                    HERE / "peers" / "melt.lammps"], text=True, stderr=subprocess.DEVNULL)
    seconds = re.findall(r"^Loop time of (\S+)", text, re.MULTILINE)[0]
    energies = re.findall(r"^energies (\S+) (\S+)", text, re.MULTILINE)[0]
    return Timing(float(seconds), 0, [float(energy) for energy in energies])


def melt() -> Iterator[Row]:
    if shutil.which("lmp") is None:
        print("the melt needs LAMMPS: install Debian's lammps")
        return
    results = json.loads(subprocess.check_output(melt_command(20, 100)))["results"]
    require_same([results["potential_energy"] / 32000, results["kinetic_energy"] / 32000], lammps(0.3).answer, 0.02)
    ours, on_two, *theirs = best_of(5, partial(process_seconds, *melt_command(20, 100)),
                                    partial(process_seconds, *melt_command(20, 100, 2)),
                                    lambda: lammps(0.3).seconds, lambda: lammps(0.5).seconds)
    yield ratio("a melt of 32,000 atoms, 100 steps, whole process", 0.33, ours, min(theirs), "LAMMPS's steps alone",
                f"; on two threads {duration(on_two)}")


def melt_sizes() -> Iterator[Row]:
    steps = 50
    sizes = (14, 29, 63)
    times = best_of(3, *(partial(process_seconds, *melt_command(cells, steps)) for cells in sizes))
    costs = [seconds / (4 * cells**3 * steps) for seconds, cells in zip(times, sizes)]
    yield ratio("an atom's step among 1e6 atoms", 1.5, costs[2], costs[0], "among 1e4",
                f"; among 1e5 {duration(costs[1])}")
    yield Row("memory for each of 1e6 atoms", peak_megabytes(*melt_command(63, 20)) * 1e6 / (4 * 63**3), 1000, "", " B")


BENCHMARKS = (melt, melt_sizes)
