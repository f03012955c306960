"""simpy_queue.py STOP: M/M/1 with arrivals at 0.9 and service at 1, with the main statistics that simrun gives."""

import random
import statistics
import sys
import time
from collections.abc import Iterator

import simpy  # type: ignore[import]


def main() -> None:
    started = time.perf_counter()
    draw = random.Random(1).expovariate
    clock = simpy.Environment()
    desk = simpy.Resource(clock)
    waits: list[float] = []
    sojourns: list[float] = []
    last_change = time_in_queue = time_in_service = 0.0

    def tally() -> None:
        nonlocal last_change, time_in_queue, time_in_service
        elapsed, last_change = clock.now - last_change, clock.now
        time_in_queue += elapsed * len(desk.queue)
        time_in_service += elapsed * desk.count

    def customer() -> Iterator[object]:
        arrival = clock.now
        tally()
        with desk.request() as turn:
            yield turn
            waits.append(clock.now - arrival)
            yield clock.timeout(draw(1))
            tally()
        sojourns.append(clock.now - arrival)

    def source() -> Iterator[object]:
        while True:
            yield clock.timeout(draw(0.9))
            clock.process(customer())

    clock.process(source())
    clock.run(until=float(sys.argv[1]))
    results = [statistics.fmean(waits), statistics.fmean(sojourns), statistics.quantiles(waits, n=10)[-1],
               time_in_queue / last_change, time_in_service / last_change]
    print(time.perf_counter() - started, 0, *results)


main()
