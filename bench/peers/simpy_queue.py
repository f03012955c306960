"""simpy_queue.py STOP: M/M/1 with arrivals at 0.9 and service at 1, finding only the mean wait."""

import random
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

    def customer() -> Iterator[object]:
        arrival = clock.now
        with desk.request() as turn:
            yield turn
            waits.append(clock.now - arrival)
            yield clock.timeout(draw(1))

    def source() -> Iterator[object]:
        while True:
            yield clock.timeout(draw(0.9))
            clock.process(customer())

    clock.process(source())
    clock.run(until=float(sys.argv[1]))
    print(time.perf_counter() - started, 0, sum(waits) / len(waits))


main()
