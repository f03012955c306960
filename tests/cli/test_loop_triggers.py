"""Triggers that read long sums and delayed values, in loops: against closed forms, and against the unrolled form."""
import csv
import math
import random
import unittest

from test_loop_features import LoopTest, scenario_of
from test_loop_hybrid import each, ranged

MEAN = "sum(j=0..N-1, u[j])/N"
METHODS = ("auto", "bdf", "rodas5p", {"method": "rk4", "step": 0.02})


def root_of(function, low, high):
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if function(middle) > 0 else (middle, high)
    return low


class LongSums(LoopTest):
    def test_a_run_stops_when_the_mean_is_reached(self):
        """u = (1 + i/N)(1 - exp(-t))."""
        size = 2500
        time = -math.log(1 - 0.5 / (1.5 - 0.5 / size))
        for method, trigger in zip(METHODS, ({"when": f"{MEAN} > 0.5"}, {"when": "mean >= 0.5"},
                                             {"crosses": "2*mean - 1"}, {"when": "abs(mean + 1) > 1.5 and t > 0.1"})):
            with self.subTest(trigger):
                found = self.results(scenario_of(
                    3, each(u=0), each(u="1 + i/N - u[i]"), {"N": size}, method, define={"mean": MEAN},
                    events=[{"name": "half", **trigger, "stop": True}], output={"every": 0.1, "columns": ["mean"]}),
                    "-o", "table.csv")
                self.assert_close(found, {"final.t": time, "half.first": time, "final.mean": 0.5}, 1e-7)
                for row in csv.DictReader(self.read("table.csv").splitlines()):
                    self.assertAlmostEqual(float(row["mean"]), (1.5 - 0.5 / size) * -math.expm1(-float(row["t"])), 6)

    def test_a_sum_that_bends_while_the_states_are_straight(self):
        """Nothing in the equations keeps the steps short."""
        size = 2001
        for term, count, first in (("sin(u[j])", 8, math.pi / 6), ("exp(-((u[j] - 30)/0.01)^2)", 1,
                                                                   30 - 0.01 * math.sqrt(math.log(2)))):
            with self.subTest(term):
                summary = self.summary(self.save(scenario_of(
                    50, each(u=0), each(u=1), {"N": size}, output={"columns": ["u[0]"], "results": ["up"]},
                    events=[{"name": "up", "when": f"sum(j=0..N-1, {term})/N > 0.5"}])))
                self.assert_close(summary["results"], {"up.count": count, "up.first": first}, 1e-7)
                self.assertEqual(summary["warnings"], [])

    def test_a_sum_of_states_that_come_to_rest_at_zero(self):
        """The mean of max(i/N - t, 0) is (1 - t)(1 - t - 1/N)/2 where N t is whole."""
        found = self.results(scenario_of(
            1, each(u="i/N"), each(u=-1), {"N": 2002}, nonnegative=["u"], ranges="auto", define={"mean": MEAN},
            events=[{"name": "low", "when": "mean < (0.5 - 1/N)/4", "stop": True}],
            output={"every": 1, "columns": ["mean"]}))
        self.assert_close(found, {"low.first": 0.5, "final.mean": (0.5 - 1 / 2002) / 4}, 1e-8)

    def test_a_count_of_elements(self):
        events = [{"name": name, "when": f"sum(j=0..N-1, if(u[j] > 1, 1, 0)) {test} 30"}
                  for name, test in (("reach", ">="), ("pass", ">"))] + ranged(idle={"when": "u[i] > 9"})
        found = self.results(scenario_of(0.9, each(u="i/N"), each(u=1), {"N": 100}, events=events))
        self.assert_close(found, {"reach.count": 1, "reach.first": 0.3, "pass.count": 1, "pass.first": 0.31}, 1e-12)

    def test_a_spike_beside_a_mean_field_does_not_cut_the_step(self):
        size = 3000
        periods = [math.log(1 + 1 / (0.5 + i / size)) for i in range(size)]

        def mean(t):
            return sum((1.5 + i / size) * -math.expm1(-(t % period)) for i, period in enumerate(periods)) / size

        events = ranged(spike={"when": "u[i] > 1", "set": {"u[i]": 0}}) + [{"name": "low", "when": "mean < 0.6"}]
        summary = self.summary(self.save(scenario_of(
            0.9, each(u=0), each(u="1.5 + i/N - u[i]"), {"N": size}, define={"mean": MEAN}, events=events,
            output={"every": 0.3, "columns": ["mean"], "results": ["spike.count", "low", "mean"]})), "-o", "table.csv")
        spikes = [period for period in sorted(periods) if period < 0.9]
        first = spikes[round(root_of(lambda k: 0.6 - mean(spikes[round(k)] + 1e-12), 0, len(spikes) - 1) + 0.1)]
        self.assert_close(summary["results"], {"spike.count": len(spikes), "low.first": first, "final.mean": mean(0.9)},
                          1e-7)
        for row in csv.DictReader(self.read("table.csv").splitlines()):
            self.assertAlmostEqual(float(row["mean"]), mean(float(row["t"])), 7)
        self.assertLess(summary["stats"]["evaluations"], len(spikes))

    def test_generated_models_match_the_unrolled_form(self):
        triggers = [f"{MEAN} > 0.55", f"{MEAN} < 0.45 + 0.05*sin(5*t)", "sum(j=0..N-1, u[j]^2)/N > 0.35",
                    "sum(j=0..N-1, abs(u[j] - 0.5))/N < 0.22", "sum(j=0..N-1, if(u[j] > 0.6, 1, 0)) >= 9",
                    f"u[3] > {MEAN} + 0.2", "sum(j=0..N-1, cos(6*u[j]))^2 + sum(j=0..N-1, sin(6*u[j]))^2 > 16",
                    f"sum(k=0..N-1, (u[k] - {MEAN})^2)/N < 0.07", f"delay({MEAN}, 0.4) > 0.52",
                    "delay(u[2], 0.3) < 0.2", "sum(j=0..N-1, u[j]*if(t > 1, 2, 1))/N > 0.9"]
        actions = [{}, {"set": {"g": "g + 0.1"}}, {"set": {"u[k=0..N-1]": "0.8*u[k]"}},
                   {"set": {"g": MEAN}, "after": 0.05}]
        for seed, trigger in enumerate(triggers):
            draw = random.Random(seed)
            events = ranged(spike={"when": "u[i] > 1", "set": {"u[i]": 0}}) + [
                {"name": "field", "when": trigger, **draw.choice(actions)},
                {"name": "other", "when": draw.choice(triggers), **draw.choice(actions)}]
            if seed % 3 == 0:
                events += ranged(ahead={"when": f"u[i] > {MEAN} + 0.3"})
            coupling = draw.choice(["0", "0", "0.2*g", f"0.1*{MEAN}"])
            with self.subTest(events=events, coupling=coupling):
                self.as_unrolled(scenario_of(
                    1.6, {**each(u="0.4*sin(i)^2"), "g": 0}, {**each(u=f"1.5 + i/N - u[i] + {coupling}"), "g": "-g"},
                    {"N": 20}, {"method": "auto", "rtol": 1e-10}, events=events), 1e-7)

    def test_with_noise_the_sum_is_read_after_each_step(self):
        events = ranged(idle={"when": "u[i] > 9"}) + [{"name": "half", "when": f"{MEAN} > 0.2", "set": each(u=0.1)},
                                                      {"name": "low", "when": f"{MEAN} < 0.11"}]
        method = {"method": "euler_maruyama", "step": 0.03}
        found = self.as_unrolled(scenario_of(1, each(u=0), each(u=1), {"N": 30}, method,
                                             noise=each(u=0.01), events=events), 1e-12)
        self.assert_close(found, {"half.first": 0.21, "low.first": 0.21}, 1e-12)

    def test_derivatives_are_differences(self):
        study = {"sensitivity": {"of": "final.t", "to": "k"}}
        found = self.results(scenario_of(3, each(u=0), each(u="k - u[i]"), {"N": 2001, "k": 1}, study=study,
                                         events=[{"name": "half", "when": f"{MEAN} > 0.5", "stop": True}]))
        self.assertAlmostEqual(found["d(final.t)/d(k)"], -1, 4)


class Delays(LoopTest):
    def test_a_delayed_value_that_leaves_zero_does_not_stall_the_run(self):
        scenario = scenario_of(-0.375, each(u=0), each(u="-2 - u[i]"), {"N": 5}, {"method": "bdf", "rtol": 1e-10},
                               events=ranged(turn={"crosses": "delay(u[i], 1)"}))
        scenario["time"]["start"] = -3
        results = self.summary(self.save(scenario))["results"]
        self.assert_close(results, {"turn.count": 0, "final.u[0]": 2 * math.exp(-2.625) - 2}, 1e-7)

    def test_a_delayed_crossing_and_a_delayed_jump(self):
        for method in ("auto", "bdf", {"method": "rk4", "step": 0.02}):
            events = ranged(spike={"when": "u[i] > 1", "set": {"u[i]": 0}}, rise={"when": "delay(u[i], 0.25) > 0.5"},
                            fall={"when": "delay(u[i], 0.25) < 0.5"})
            with self.subTest(method):
                found = self.results(scenario_of(1.4, each(u=0), each(u="1.5 + i - u[i]"), {"N": 2}, method,
                                                 events=events))
                self.assert_close(found, {"rise[0].first": math.log(1.5) + 0.25, "rise[0].count": 1,
                                          "fall[0].first": math.log(3) + 0.25, "rise[1].count": 2, "fall[1].count": 2,
                                          "fall[1].last": 2 * math.log(5 / 3) + 0.25}, 1e-6)


if __name__ == "__main__":
    unittest.main()
