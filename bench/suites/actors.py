"""Actors: the cost of a position, and how the time grows with the table."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measuring import BUILD, SIMRUN, Row, Timing, best_of, duration, peer, process_seconds, ratio, require_same, timed


def write_fleet(folder: str, actors: int, steps: int) -> Path:
    """Long flights at 250 m/s with a step of 1 s, on the routes of peers/geodesic.cpp."""
    fleet = [{"name": f"a{i}", "waypoints": [[i % 100 - 50, i % 100], [60 - i % 100, i % 100 + 80]], "speed": 250,
              "step": 1} for i in range(actors)]
    path = Path(folder) / f"fleet_{actors}_{steps}.json"
    path.write_text(json.dumps({"model": {"type": "actors", "actors": fleet}, "time": {"stop": steps}}))
    return path


def positions() -> Iterator[Row]:
    for actors, steps in ((100, 10_000), (10_000, 200)):
        with tempfile.TemporaryDirectory() as folder:
            def observed() -> Timing:
                return timed(BUILD / "bench" / "observer_timer", write_fleet(folder, actors, steps),
                             f"a{actors - 1}.lat", f"a{actors - 1}.lon")

            require_same(observed().answer, peer("geodesic", actors, steps).answer, 1e-12)
            ours, theirs = best_of(5, lambda: observed().seconds, lambda: peer("geodesic", actors, steps).seconds)
        yield ratio(f"a position, among {actors} actors", 1.5, ours / (actors * steps), theirs / (actors * steps),
                    "GeodesicLine::Position")


def fleet() -> Iterator[Row]:
    sizes = ((1_000, 50), (10_000, 50), (10_000, 500))
    with tempfile.TemporaryDirectory() as folder:
        seconds = best_of(3, *(partial(process_seconds, SIMRUN, write_fleet(folder, *size)) for size in sizes))
    few, short, long = (each / (actors * (steps + 1)) for each, (actors, steps) in zip(seconds, sizes))
    yield Row("a row of 10,000 actors, over one of 1,000", short / few, 1.2, f"{duration(short)}; {duration(few)}")
    yield Row("a row of 5e6, over one of 5e5", long / short, 1.2, f"{duration(long)}; {duration(short)}")


BENCHMARKS = (positions, fleet)
