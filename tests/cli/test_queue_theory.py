"""Each feature of the queue model against a formula, or the stationary distribution of its exact Markov chain."""
import math
import unittest

import numpy

from harness import CommandTest


def exponential(rate):
    return {"exponential": {"rate": rate}}


def stationary(start, moves):
    """`moves(*state)` yields pairs of a rate and a state. Gives the function that takes the mean of f(*state)."""
    states, places, entries = [start], {start: 0}, []
    for state in states:
        for rate, target in moves(*state):
            if rate > 0 and target not in places:
                places[target] = len(states)
                states.append(target)
            if rate > 0:
                entries += [(places[target], places[state], rate), (places[state], places[state], -rate)]
    balance = numpy.zeros((len(states), len(states)))
    for row, column, rate in entries:
        balance[row, column] += rate
    balance[0] = 1
    chances = numpy.linalg.solve(balance, numpy.eye(len(states))[0])
    return lambda f: sum(chance * f(*state) for chance, state in zip(chances, states))


def two_classes(red, green, to=("s", "s")):
    return [{"to": to[0], "rate": red, "class": "red"}, {"to": to[1], "rate": green, "class": "green", "priority": 1}]


class Theory(CommandTest):
    def replicate(self, arrivals, stations, stop, runs=20, **more):
        model = {"type": "queue", "arrivals": arrivals, "stations": stations, "warmup": 100, **more}
        return {"model": model, "time": {"stop": stop}, "study": {"replications": runs}}

    def expect(self, arrivals, stations, theory, stop=6000, **more):
        """The mean of 20 runs is within five standard errors (a chance of 8e-5 to miss), and those are small."""
        summary = self.summary(self.save(self.replicate(arrivals, stations, stop, **more)))
        self.assertEqual(summary["warnings"], [])
        for name, exact in theory.items():
            error = summary["results"][name + ".se"]
            self.assertAlmostEqual(summary["results"][name + ".mean"], exact, delta=5 * error, msg=name)
            self.assertLess(error, 0.025 * exact, name)

    def test_service_by_class_follows_pollaczek_and_khinchine(self):
        self.expect(two_classes(0.2, 0.4),
                    {"s": {"service": {"by_class": {"red": 2, "green": exponential(2)}}, "discipline": "fifo"}},
                    {"s.mean_wait": 1.25, "network.red.mean_time": 3.25, "s.red.utilization": 0.4})

    def test_routes_by_class_make_a_kelly_network(self):
        self.expect(two_classes(0.2, 0.3, "ab"),
                    {"a": {"service": exponential(1), "discipline": "fifo",
                           "routes": {"by_class": {"red": {"b": 1}, "green": {}}}},
                     "b": {"service": exponential(1), "routes": {"by_class": {"red": {}, "green": {"a": 0.5}}}}},
                    {"network.red.mean_time": 1 / 0.65 + 2, "network.green.mean_time": 2 + 0.5 / 0.65})

    def test_patience_by_class_thins_each_class_apart(self):
        # With no server on duty, each class is an M/M/infinity queue.
        self.expect(two_classes(0.5, 0.3),
                    {"s": {"service": 1, "servers": {"points": [[0, 0]]}, "discipline": "fifo",
                           "patience": {"by_class": {"red": exponential(0.25), "green": 2}}}},
                    {"s.red.mean_queue_length": 2, "s.green.mean_queue_length": 0.6})

    def test_the_shortest_queue(self):
        def moves(a, b):
            share = 0.5 if a == b else float(a < b)
            yield from ((share * (a < 12), (a + 1, b)), ((1 - share) * (b < 12), (a, b + 1)))
            yield from ((1.0 * (a > 0), (a - 1, b)), (0.6 * (b > 0), (a, b - 1)))
        mean = stationary((0, 0), moves)
        self.expect([{"to": {"shortest": ["a", "b"]}, "rate": 1}],
                    {"a": {"service": exponential(1), "capacity": 12},
                     "b": {"service": exponential(0.6), "capacity": 12}},
                    {"a.mean_in_system": mean(lambda a, b: a), "b.utilization": mean(lambda a, b: b > 0)})

    def test_preemptive_resume(self):
        # Green's time is b/(1 - r) + R/((1 - r)(1 - r - g)), with loads r and g, and the residual work R.
        green = 1 / 0.8 + (0.2 * 2 + 0.4 * 1) / 2 / (0.8 * 0.4)
        self.expect(two_classes(0.2, 0.4),
                    {"s": {"service": {"by_class": {"red": exponential(1), "green": 1}}, "discipline": "priority",
                           "preempt": "resume"}},
                    {"network.red.mean_time": 1.25, "network.green.mean_time": green, "s.green.mean_wait": green - 1})

    def test_preemptive_restart_repeats_the_work(self):
        # Work of length 1 that Poisson interruptions at the rate r undo takes (e^r - 1)/r in all.
        self.expect(two_classes(0.4, 0.2),
                    {"s": {"service": {"by_class": {"red": 0.5, "green": 1}}, "discipline": "priority",
                           "preempt": "restart"}},
                    {"s.green.utilization": 0.2 * math.expm1(0.4) / 0.4, "s.red.mean_wait": 0.0625})

    def test_a_shared_resource_goes_by_priority_as_in_cobhams_formula(self):
        station = {"service": exponential(1), "servers": 5, "needs": {"nurse": 1}}
        self.expect(two_classes(0.2, 0.4, "ab"), {"a": station, "b": station},
                    {"a.mean_wait": 0.75, "b.mean_wait": 1.875, "nurse.utilization": 0.6}, 12_000,
                    resources={"nurse": 1})

    def test_services_that_need_two_of_five_make_an_erlang_c_queue(self):
        self.expect([{"to": "s", "rate": 1}], {"s": {"service": exponential(1), "servers": 9, "needs": {"crew": 2}}},
                    {"s.mean_wait": 1 / 3, "crew.utilization": 0.4}, resources={"crew": 5})

    def test_blocking_after_service(self):
        def moves(a, b, held):
            yield 1.0 * (a < 3), (a + 1, b, held)
            yield 1.2 * (a > 0 and not held), (a - 1, b + 1, 0) if b < 2 else (a, b, 1)
            yield 1.0 * (b > 0), (a - 1, b, 0) if held else (a, b - 1, 0)
        mean = stationary((0, 0, 0), moves)
        self.expect([{"to": "a", "rate": 1}],
                    {"a": {"service": exponential(1.2), "capacity": 3, "routes": {"b": 1}},
                     "b": {"service": exponential(1), "capacity": 2, "when_full": "wait"}},
                    {"network.throughput": mean(lambda a, b, held: b > 0),
                     "a.held_fraction": mean(lambda a, b, held: held),
                     "network.mean_in_system": mean(lambda a, b, held: a + b)})

    def test_breakdowns(self):
        def moves(n, up):
            yield from ((0.5 * (n < 100), (n + 1, up)), (1.0 * (n > 0 and up), (n - 1, up)))
            yield 0.1 if up else 0.5, (n, 1 - up)
        mean = stationary((0, 1), moves)
        self.expect([{"to": "s", "rate": 0.5}],
                    {"s": {"service": exponential(1),
                           "failures": {"up": exponential(0.1), "repair": exponential(0.5)}}},
                    {"s.mean_in_system": mean(lambda n, up: n), "s.availability": 5 / 6, "s.utilization": 0.5}, 9000)

    def test_batches_full_or_as_they_come(self):
        for least, batch in ((3, {"size": 3}), (1, {"size": 3, "max_wait": 0})):
            def moves(waiting, busy):
                for rate, (line, is_busy) in ((1.0 * (waiting < 100), (waiting + 1, busy)), (0.6 * busy, (waiting, 0))):
                    yield rate, (max(line - 3, 0), 1) if line >= least and not is_busy else (line, is_busy)
            mean = stationary((0, 0), moves)
            self.expect([{"to": "s", "rate": 1}], {"s": {"service": exponential(0.6), "batch": batch}},
                        {"s.mean_wait": mean(lambda waiting, busy: waiting),
                         "s.utilization": mean(lambda waiting, busy: busy)})

    def test_a_repeating_rate_and_roster(self):
        # In each period of 10 the rate is a triangle of area 4. Those who come before 5 wait 5/3 on average.
        rate = {"points": [[0, 0], [5, 0.8], [10, 0]], "interpolate": "linear", "repeat": 10}
        self.expect([{"to": "s", "rate": rate}],
                    {"s": {"service": 0, "servers": {"points": [[5, 1], [10, 0]], "repeat": 10}}},
                    {"s.throughput": 0.4, "s.mean_wait": 5 / 6, "s.late.arrived": 1602},
                    windows={"late": {"from": 1000, "to": 5005}})

    def test_intervals_from_door_to_door_cover_the_truth_about_nineteen_times_in_twenty(self):
        # The time in an M/M/1 queue is exponential, here with a mean of 2.
        theory = {"mean_time": 2, "p50_time": 2 * math.log(2), "p90_time": 2 * math.log(10)}
        runs = 200
        scenario = self.replicate([{"to": "s", "rate": 0.5}], {"s": {"service": exponential(1)}}, 8000, runs)
        self.simrun(self.save(scenario), "-o", "runs.csv")
        table = numpy.genfromtxt(self.folder / "runs.csv", delimiter=",", names=True, deletechars="")
        for name, exact in theory.items():
            low, high = (table[f"network.{name}.batch_ci_{end}"] for end in ("low", "high"))
            covered = (low <= exact) & (exact <= high)
            self.assertAlmostEqual(covered.mean(), 0.95, delta=3 * math.sqrt(0.95 * 0.05 / runs), msg=name)


if __name__ == "__main__":
    unittest.main()
