"""Loops where a state or the time lies exactly on a bound, or is far from the usual scale. Values are closed forms."""
import csv
import math
import unittest

from harness import CommandTest, changed


def scenario_of(stop, states, derivatives, events=(), size=5, **model):
    keys = {key: model.pop(key) for key in ("measure", "integrator", "study", "output") if key in model}
    return {"parameters": {"N": size}, "time": {"stop": stop}, **keys,
            "model": {"type": "equations", "ranges": "loops", "events": [{"name": f"e{k}[i=0..N-1]", **event}
                                                                         for k, event in enumerate(events)],
                      "states": {f"{name}[i=0..N-1]": value for name, value in states.items()},
                      "derivatives": {f"{name}[i=0..N-1]": value for name, value in derivatives.items()}, **model}}


class Bounds(CommandTest):
    def results(self, scenario):
        return self.summary(self.save(scenario))["results"]

    def test_a_condition_on_the_time_is_read_on_its_bound(self):
        for trigger, time in (({"when": "t > 0"}, 0), ({"when": "t == 0.7"}, 0.7), ({"crosses": "t - 1.5"}, 1.5),
                              ({"when": "t >= 2"}, 2)):
            with self.subTest(trigger):
                found = self.results(scenario_of(2, {"x": 1}, {"x": "-x[i]"}, [trigger]))
                self.assertEqual(found["e0.count"], 5)
                self.assertAlmostEqual(found["e0[3].first"], time, places=12)

    def test_a_set_reads_the_time_on_its_bound(self):
        reset = {"at": 1, "set": {"x[i]": "if(t <= 1, 0, x[i])"}}
        self.assertAlmostEqual(self.results(scenario_of(3, {"x": 0}, {"x": 1}, [reset]))["final.x[3]"], 2, places=12)

    def test_a_state_that_stops_on_a_bound_does_not_pass_it(self):
        for rate, keys in (("-1", {"nonnegative": ["x"]}), ("-sign(x[i])", {}), ("if(x[i] > 0, -1, 0)", {})):
            with self.subTest(rate):
                events = [{"when": "x[i] < 0"}, {"when": "x[i] <= 0"}, {"crosses": "x[i]"}]
                found = self.results(scenario_of(2, {"x": "0.5 + i/7"}, {"x": rate}, events, **keys))
                self.assertEqual([found[f"e{k}.count"] for k in range(3)], [0, 5, 5])
                self.assertAlmostEqual(found["e1[0].first"], 0.5, places=8)

    def test_a_trigger_with_nested_switches_is_refused(self):
        scenario = scenario_of(2, {"x": 0.1}, {"x": 3}, [{"when": "mod(x[i], 0.75) == 0"}])
        self.assertIn("a switch inside another", self.simrun(self.save(scenario), code=2).stderr)

    def test_an_array_takes_its_scale_from_an_event(self):
        kick = {"when": "x[i] > 1", "set": {"x[i]": 0, "y[i]": "y[i] + 1e-12"}}
        found = self.results(scenario_of(2.9, {"x": "-i/37", "y": 0}, {"x": 1, "y": "-30*y[i]"}, [kick],
                                         measure={"later": {"value": "y[1]", "at": 1.2}}))
        self.assertAlmostEqual(found["later"] / 1e-12, math.exp(-30 * (0.2 - 1 / 37)), places=7)

    def test_a_pulse_is_found_or_warned_of(self):
        scenario = scenario_of(9, {"y": 0}, {"y": "exp(-((t - 5 - i/N)/0.01)^2)"})
        self.assertEqual([warning["code"] for warning in self.summary(self.save(scenario))["warnings"]], ["unresolved"])
        shared = scenario_of(9, {"y": 0}, {"y": "exp(-((t - 5)/0.01)^2)"}, [{"every": 1}])
        self.assertEqual([warning["code"] for warning in self.summary(self.save(shared))["warnings"]], ["unresolved"])
        limited = self.summary(self.save(changed(scenario, integrator={"max_step": 0.005})))
        self.assertEqual(limited["warnings"], [])
        self.assertAlmostEqual(limited["results"]["final.y[3]"], 0.01 * math.sqrt(math.pi), places=9)

    def test_a_study_reaches_one_initial_value(self):
        study = {"sensitivity": {"of": ["final.x[4]"], "to": ["states.x[4]"]}}
        found = self.results(scenario_of(1, {"x": 1}, {"x": "-x[i]"}, size=2100, ranges="auto", study=study))
        self.assertAlmostEqual(found["d(final.x[4])/d(states.x[4])"], math.exp(-1), places=7)

    def test_loops_give_one_initial_value_a_parameter(self):
        scenario = scenario_of(1, {"x": "k*i"}, {"x": "-x[i]^2"}, size=9)
        scenario["parameters"]["k"] = 0.5
        for method in ("forward", "adjoint"):
            with self.subTest(method):
                to = ["states.x[4]", "model.states.x[8]", "k"]
                study = {"sensitivity": {"of": ["final.x[4]"], "to": to, "method": method}}
                found = self.results(changed(scenario, study=study))
                for path, slope in zip(to, (1 / 9, 0, 4 / 9)):
                    self.assertAlmostEqual(found[f"d(final.x[4])/d({path})"], slope, places=7)
        search = {"optimize": {"minimize": "miss", "over": {"states.x[4]": {"min": 0, "max": 9}}}}
        found = self.results(changed(scenario, study=search, measure={"miss": {"formula": "(final.x[4] - 0.75)^2"}}))
        self.assertAlmostEqual(found["best.states.x[4]"], 3, places=3)
        sweep = self.save(changed(scenario, study={"sweep": {"states.x[4]": [1, 3]}}))
        for row, start in zip(csv.DictReader(self.simrun(sweep).stdout.splitlines()), (1, 3), strict=True):
            self.assertAlmostEqual(float(row["final.x[4]"]), start / (1 + start), places=7)
            self.assertAlmostEqual(float(row["final.x[6]"]), 0.75, places=7)


if __name__ == "__main__":
    unittest.main()
