"""Generated networks, replayed from logs in whole seconds so that ties abound, against a plain reference simulator.

QUEUE_SEEDS=FIRST:END in the environment tries other networks.
"""
import csv
import json
import math
import os
import random
import re
import unittest
from collections import Counter, defaultdict

from harness import CommandTest
from queue_reference import Reference

CLASSES = ["red", "amber", "green"]
COLUMNS = ["time", "class", "priority", "service", "patience"]


def roster(draw, most):
    """Every roster is at its fullest at the start of each 20 s, so all needs can be met."""
    if draw.random() < 0.6:
        return most
    changes = sorted(draw.sample(range(3, 20), 2))
    return {"points": [[0, most], *([time, draw.randint(0, most)] for time in changes)],
            "repeat": draw.choice([20, 40])}


def duration(draw, least, most, *others):
    def one():
        return draw.choice([*range(least, most + 1), *others])
    return {"by_class": {kind: one() for kind in CLASSES}} if draw.random() < 0.5 else draw.randint(least, most)


def generate_station(draw, resources, holding):
    station = {"service": duration(draw, 1, 6), "servers": roster(draw, draw.randint(1, 3)), "wait_target": 3,
               "discipline": draw.choice(["fifo", "lifo", "priority", "priority"]), "routes": {"by_class": {}}}
    if draw.random() < 0.25:
        station["patience"] = duration(draw, 0, 9, "never", "never")
    if draw.random() < 0.2 + holding:
        station["capacity"] = draw.randint(1, 5)
        station["when_full"] = "wait" if draw.random() < 2 * holding else "leave"
    if resources and draw.random() < 0.6:
        needed = draw.sample(resources, draw.randint(1, len(resources)))
        station["needs"] = {name: draw.randint(1, 2) for name in needed}
    if draw.random() < 0.25:
        station["failures"] = {"up": draw.choice([7, 11, 17]), "repair": draw.choice([0, 2, 6])}
    if station["discipline"] == "priority" and draw.random() < 0.6:
        station["preempt"] = draw.choice(["resume", "restart"])
    elif draw.random() < 0.3:
        station["batch"] = {"size": draw.randint(2, 4), "max_wait": draw.randint(0, 6)}
    return station


def generate(draw):
    """Each class goes through the stations in an order of its own, so loops of full stations can form."""
    names = list("abcd")[:draw.randint(1, 4)]
    resources = {name: roster(draw, draw.randint(2, 3)) for name in ["nurse", "bed"][:draw.randint(0, 2)]}
    holding = draw.choice([0, 0.3, 0.7])
    stations = {name: generate_station(draw, list(resources), holding) for name in names}
    for kind in CLASSES:
        order = draw.sample(names, len(names))
        for i, name in enumerate(order):
            later = order[i + 1:i + 3]
            routes = {name: 0.25} if draw.random() < 0.15 else {}
            if len(later) == 2 and draw.random() < 0.4:
                routes["shortest"] = later
            elif later and draw.random() < 0.8:
                routes[later[0]] = 1 - routes.get(name, 0)
            stations[name]["routes"]["by_class"][kind] = routes
    arrivals, logs = [], {}
    for file in ["first.csv", "second.csv"][:draw.randint(1, 2)]:
        to = {"shortest": draw.sample(names, 2)} if len(names) > 1 and draw.random() < 0.3 else draw.choice(names)
        arrivals.append({"to": to, "file": file})
        length = draw.choice([40, 80, 160])
        logs[file] = [{"time": draw.randint(0, length), "class": CLASSES[i % 3], "priority": draw.choice([i % 3, 1]),
                       "service": draw.choice([None, draw.randint(1, 8)]),
                       "patience": draw.choice([None, None, None, draw.randint(1, 8)])} for i in range(21)]
    return {"type": "queue", "arrivals": arrivals, "stations": stations, "resources": resources}, logs


def outcome_of(visit):
    return "remaining" if visit.end is None else visit.state


def mean(values):
    return sum(values) / len(values) if values else None


def percentile(values, share):
    return sorted(values)[math.ceil(share * len(values) - 1e-9) - 1] if values else None


class GeneratedNetworks(CommandTest):
    def simulate(self, model, logs, stop):
        for file, rows in logs.items():
            lines = [",".join("" if row[key] is None else str(row[key]) for key in COLUMNS) for row in rows]
            self.save("\n".join([",".join(COLUMNS), *lines, ""]), file)
        scenario = self.save({"model": model, "time": {"stop": stop} if stop else {}})
        process = self.start(scenario, "--summary", "-", "--customers", "visits.csv")
        printed, complaint = process.communicate(timeout=120)
        self.assertIn(process.returncode, (0, 3), complaint)
        return json.loads(printed), list(csv.DictReader(self.read("visits.csv").splitlines()))

    def assert_same_visits(self, rows, reference):
        def number(cell):
            return float(cell) if cell else None
        found = [(int(row["customer"]), number(row["arrival"]), row["station"], row["class"], row["outcome"],
                  *(number(row[key]) for key in ("start", "end", "wait", "held"))) for row in rows]
        expected = [(visit.customer, visit.arrival, visit.station, visit.kind, outcome_of(visit),
                     visit.start, visit.end, visit.wait, visit.held) for visit in reference.visits]
        self.assertEqual(sorted(found, key=lambda row: row[:2]), sorted(expected, key=lambda row: row[:2]))

    def assert_results(self, results, prefix, expected, tolerance=1e-9):
        for name, value in expected.items():
            found = results[prefix + name]
            self.assertTrue(found == value or math.isclose(found, value, rel_tol=tolerance, abs_tol=1e-9),
                            f"{prefix}{name} is {found}, not {value}")

    def check_station(self, results, prefix, visits, end):
        outcomes = Counter(map(outcome_of, visits))
        waits = [visit.wait for visit in visits if visit.start is not None]
        judged = [visit.start is not None and visit.start - visit.arrival <= 3 for visit in visits
                  if visit.start is not None or visit.end is not None or visit.wait > 3]
        self.assert_results(results, prefix, {
            "arrived": len(visits), **{key: outcomes[key] for key in ("served", "blocked", "abandoned", "remaining")},
            "mean_wait": mean(waits), "service_level": mean(judged), "throughput": outcomes["served"] / end,
            "mean_sojourn": mean([visit.end - visit.arrival for visit in visits if visit.state == "served"]),
            # Little's law: a time average is the sum of the customers' own times, over the length of the run.
            "mean_in_system": sum((end if visit.end is None else visit.end) - visit.arrival for visit in visits) / end,
            "mean_queue_length": sum(visit.wait for visit in visits) / end})
        self.assert_results(results, prefix, {"p90_wait": percentile(waits, 0.9)}, 0.004)

    def check_network(self, results, prefix, visits, end):
        journeys = defaultdict(list)
        for visit in visits:
            journeys[visit.customer].append(visit)
        outcomes = Counter(outcome_of(journey[-1]) for journey in journeys.values())
        whole = [journey for journey in journeys.values() if journey[-1].state == "served"]
        times = [journey[-1].end - journey[0].arrival for journey in whole]
        self.assert_results(results, prefix, {
            "arrived": len(journeys), "completed": len(whole), "lost": outcomes["blocked"] + outcomes["abandoned"],
            "remaining": outcomes["remaining"], "throughput": len(whole) / end, "mean_time": mean(times),
            "mean_wait": mean([sum(visit.wait for visit in journey) for journey in whole]),
            "mean_in_system": sum((end if journey[-1].end is None else journey[-1].end) - journey[0].arrival
                                  for journey in journeys.values()) / end})
        self.assert_results(results, prefix, {"p50_time": percentile(times, 0.5), "p95_time": percentile(times, 0.95)},
                            0.004)

    def check_results(self, results, reference):
        end, totals = reference.now, reference.integrals
        self.assertEqual(results["final.t"], end)
        for part, kinds in [("", CLASSES), *((kind + ".", [kind]) for kind in CLASSES)]:
            visits = [visit for visit in reference.visits if visit.kind in kinds]
            self.check_network(results, "network." + part, visits, end)
            for name in reference.stations:
                self.check_station(results, f"{name}.{part}", [visit for visit in visits if visit.station == name], end)
        for name in [*reference.stations, *reference.resources]:
            for result, part, whole in (("utilization", "busy", "duty"), ("availability", "up", "rostered"),
                                        ("held_fraction", "held", "duty")):
                if result == "utilization" or f"{name}.{result}" in results:
                    self.assert_results(results, name + ".", {result: totals[name, part] / totals[name, whole]})
        for name in reference.stations:
            shares = sum(results[f"{name}.{kind}.utilization"] for kind in CLASSES)
            self.assert_results(results, name + ".", {"utilization": shares})

    def check(self, seed):
        draw = random.Random(seed)
        model, logs = generate(draw)
        stop = draw.choice([None, 90])
        summary, rows = self.simulate(model, logs, stop)
        paths = defaultdict(list)
        for row in rows:
            paths[int(row["customer"])].append(row["station"])
        reference = Reference(model, logs, paths)
        if summary["status"] == "complete":
            reference.run(stop or 10_000, until_empty=not stop)
            self.assert_same_visits(rows, reference)
            self.assertTrue(stop or not reference.present, "some customers never left")
            self.check_results(summary["results"], reference)
            return reference.features
        deadlock = re.match(r"deadlock at t = (\d+): the stations (.*) are full", summary["error"])
        self.assertIsNotNone(deadlock, summary["error"])
        names = set(re.findall(r"'(\w)'", deadlock[2]))
        reference.run(int(deadlock[1]))
        held = [visit for visit in reference.present if visit.state == "held" and visit.station in names]
        self.assertEqual({visit.station for visit in held}, names)
        reference.run(reference.now + 300)
        self.assertEqual({visit.state for visit in held}, {"held"})
        return Counter(["deadlock"])

    def test_every_visit_and_result_agrees(self):
        features = Counter()
        for seed in range(*map(int, os.environ.get("QUEUE_SEEDS", "0:150").split(":"))):
            with self.subTest(seed=seed):
                features += self.check(seed)
        self.assertCountEqual(features, ["batch", "breakdown in service", "deadlock", "held", "restart", "resume",
                                         "shortest", "wait for a resource"])


if __name__ == "__main__":
    unittest.main()
