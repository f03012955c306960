"""simpy_emergency.py HOURS: scenarios/emergency.json, with the main statistics that simrun gives. Times are minutes."""

import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Generator, Iterator

import simpy  # type: ignore[import]

PER_HOUR = [1, 3, 6]
WITH_DOCTOR = [45, 25, 12]
SHARE_TO_CARE = [1, 1, 0.5]


def main() -> None:
    started = time.perf_counter()
    draw = random.Random(1)
    clock = simpy.Environment()
    nurses = simpy.PriorityResource(clock, 4)
    doctors = simpy.PreemptiveResource(clock, 4)
    waits: dict[tuple[str, int], list[float]] = defaultdict(list)
    busy: dict[str, float] = defaultdict(float)
    times: list[list[float]] = [[], [], []]

    def see_nurse(station: str, kind: int, mean: float) -> Iterator[object]:
        arrival, work = clock.now, draw.expovariate(1 / mean)
        with nurses.request(priority=kind) as turn:
            yield turn
            waits[station, kind].append(clock.now - arrival)
            yield clock.timeout(work)
        busy["nurse"] += work

    def see_doctor(kind: int) -> Generator[object, None, None]:
        arrival, work = clock.now, draw.expovariate(1 / WITH_DOCTOR[kind])
        left, is_new = work, True
        while left > 0:
            with doctors.request(priority=(kind, arrival), preempt=is_new) as turn:
                start, is_new = None, False
                try:
                    yield turn
                    start = clock.now
                    yield clock.timeout(left)
                    left = 0
                except simpy.Interrupt:
                    left -= 0 if start is None else clock.now - start
        waits["doctor", kind].append(clock.now - arrival - work)
        busy["doctor"] += work

    def patient(kind: int) -> Iterator[object]:
        entered = clock.now
        yield from see_nurse("triage", kind, 6)
        yield from see_doctor(kind)
        if draw.random() < SHARE_TO_CARE[kind]:
            yield from see_nurse("care", kind, 18)
        times[kind].append(clock.now - entered)

    def source(kind: int) -> Iterator[object]:
        while True:
            yield clock.timeout(draw.expovariate(PER_HOUR[kind] / 60))
            clock.process(patient(kind))

    for kind in range(3):
        clock.process(source(kind))
    clock.run(until=60 * float(sys.argv[1]))
    minutes = [*map(statistics.fmean, times), statistics.quantiles(times[2], n=10)[-1],
               statistics.fmean(waits["doctor", 2]), statistics.fmean(waits["triage", 0])]
    print(time.perf_counter() - started, 0, *(60 * each for each in minutes),
          *(busy[name] / 4 / clock.now for name in ("nurse", "doctor")))


main()
