"""Loops where a state or the time lies exactly on a bound, or is far from the usual scale. Values are closed forms."""
import csv
import itertools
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

    def test_mod_of_a_tank_that_begins_to_fill_is_its_level(self):
        found = self.results(scenario_of(3, {"x": 0, "y": 0, "z": 0},
                                         {"x": "sin(3*t + 3) - 0.25", "y": "mod(x[i], 1)", "z": "x[i]"},
                                         nonnegative=["x"], integrator={"method": "rk4", "step": 0.001}))
        self.assertGreater(found["final.z[1]"], 0.3)
        self.assertAlmostEqual(found["final.y[1]"], found["final.z[1]"], places=9)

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

    def test_a_switch_inside_a_trigger(self):
        """x = 3t + 0.1 - 3."""
        for trigger, count, first in (({"when": "mod(x[i], 0.75) == 0"}, 8, 0.65 / 3),
                                      ({"when": "abs(x[i]) > 1"}, 1, 1.3), ({"when": "abs(x[i]) > 0"}, 1, 2.9 / 3),
                                      ({"when": "max(x[i], 0) > 0"}, 1, 2.9 / 3),
                                      ({"crosses": "min(abs(x[i]), 2) - 0.5"}, 2, 0.8)):
            with self.subTest(trigger):
                found = self.results(scenario_of(2, {"x": -2.9}, {"x": 3}, [trigger]))
                self.assertEqual(found["e0[3].count"], count)
                self.assertAlmostEqual(found["e0[3].first"], first, places=10)

    def test_a_tangent_that_another_switch_takes_away_is_no_crossing(self):
        found = self.results(scenario_of(3, {"x": 0}, {"x": "min(x[i], t) - x[i]"}, [{"crosses": "x[i]"}]))
        self.assertEqual((found["e0.count"], found["final.x[3]"]), (0, 0))

    def test_a_state_rests_just_past_a_step_of_mod(self):
        scenario = scenario_of(2, {"x": 1.5}, {"x": "abs(mod(x[i], 0.5)) - x[i]"}, integrator={"method": "bdf"})
        summary = self.summary(self.save(scenario))
        self.assertAlmostEqual(summary["results"]["final.x[3]"], 0.5, places=9)
        self.assertLess(summary["stats"]["steps"], 100)

    def test_an_array_takes_its_scale_from_an_event(self):
        kick = {"when": "x[i] > 1", "set": {"x[i]": 0, "y[i]": "y[i] + 1e-12"}}
        found = self.results(scenario_of(2.9, {"x": "-i/37", "y": 0}, {"x": 1, "y": "-30*y[i]"}, [kick],
                                         measure={"later": {"value": "y[1]", "at": 1.2}}))
        self.assertAlmostEqual(found["later"] / 1e-12, math.exp(-30 * (0.2 - 1 / 37)), places=7)

    def test_an_array_at_zero_takes_the_scale_of_the_others(self):
        found = self.results(scenario_of(3, {"x": 1e-12, "y": 0},
                                         {"x": 1e-12, "y": "1e-12*2^(-((x[i]/1e-12 - 1.3)/0.001)^2)"},
                                         integrator={"method": "dopri5", "rtol": 1e-6}))
        self.assertAlmostEqual(found["final.y[1]"] / 1e-15, math.sqrt(math.pi / math.log(2)), places=4)

    def test_an_array_keeps_its_scale_beside_a_mode_that_rests_on_a_step(self):
        dose = {"every": 0.3, "offset": 0.25, "set": {"mode[i]": 2}}
        for method in ("bdf", "radau5", "rodas5p", "auto"):
            with self.subTest(method):
                found = self.results(scenario_of(2.625, {"x": 1.5e-12, "mode": 0},
                                                 {"x": "1e-12*floor(mode[i]) - x[i]", "mode": 0}, [dose],
                                                 integrator={"method": method, "rtol": 1e-10}))
                exact = 2 + (1.5 * math.exp(-0.25) - 2) * math.exp(-2.375)
                self.assertAlmostEqual(found["final.x[1]"] / 1e-12, exact, places=7)

    def test_an_array_that_is_driven_only_later_finds_its_scale(self):
        def forced(t):
            return 2 * (2 * math.cos(20 * t) + 20 * math.sin(20 * t)) / 404

        start = {"when": "c[i] > 1.3", "set": {"on[i]": 1}}
        drives = {"(t > 1.3)": [], "on[i]": [start]}
        for (drive, events), method, scale in itertools.product(drives.items(), ("auto", "radau5", "rodas5p", "bdf"),
                                                                (1e-12, 1e-24)):
            with self.subTest(drive, method=method, scale=scale):
                found = self.results(scenario_of(3, {"u": 0, "c": "-i/3", "on": 0},
                                                 {"u": f"2*({drive}*{scale}*cos(20*t) - u[i])", "c": 1, "on": 0},
                                                 events, size=40, integrator=method))
                self.assertAlmostEqual(found["final.u[0]"] / scale, forced(3) - forced(1.3) * math.exp(-3.4), places=6)

    def test_a_smooth_step_is_followed_from_where_it_is_only_rounding(self):
        """1 + tanh is exactly 0 at first. The value is by SciPy's quad."""
        for ranges, method in itertools.product(("loops", "unrolled"), ("dopri5", "dop853", "radau5")):
            with self.subTest(ranges, method=method):
                found = self.results(scenario_of(4, {"x": 0}, {"x": "0.5*(1 + tanh((t - 2)/0.05)) - x[i]"},
                                                 integrator=method, ranges=ranges))
                self.assertAlmostEqual(found["final.x[1]"], 0.86452548, places=7)

    def test_a_held_array_leaves_zero_beside_another_that_starts_there(self):
        for method in ("bdf", "dopri5", "dop853", "radau5", "rodas5p"):
            with self.subTest(method):
                found = self.results(scenario_of(2, {"x": 0, "z": 0}, {"x": "-2*sin(3*t)", "z": 1}, nonnegative=["x"],
                                                 integrator=method))
                self.assertAlmostEqual(found["final.x[1]"], 2 * (1 + math.cos(6)) / 3, places=5)

    def gradient(self, scenario, result, method):
        scenario["parameters"]["k"] = 0.5
        study = {"sensitivity": {"of": result, "to": ["k"], "method": method}}
        return self.results(changed(scenario, study=study))[f"d({result})/d(k)"]

    def test_a_gradient_sees_a_short_pulse_in_time(self):
        """x = w sqrt(pi) exp((k w/2)^2 - 3k)."""
        width = 0.003
        exact = width * math.sqrt(math.pi) * math.exp((width / 4)**2 - 1.5) * (width**2 / 4 - 3)
        for events, method in itertools.product(([], [{"when": "x[i] > 1e-3"}]), ("forward", "adjoint")):
            with self.subTest(method, events=events):
                scenario = scenario_of(4, {"x": 0}, {"x": f"exp(-((t - 1)/{width})^2) - k*x[i]"}, events)
                self.assertAlmostEqual(self.gradient(scenario, "final.x[0]", method) / exact, 1, places=5)

    def test_a_gradient_sees_a_forcing_whose_amplitude_is_zero(self):
        """Each value is the integral of the forcing times exp((t - 10)/2)."""
        bell = 0.01 * math.sqrt(math.pi) * math.exp(0.01**2 / 16 - 2.5)
        wave = (0.5 * math.sin(500) - 50 * math.cos(500) + 50 * math.exp(-5)) / 2500.25
        forcings = {"exp(-((t - 5)/0.01)^2)": bell, "exp(-((t - 5 - i/10)/0.01)^2)": bell, "sin(50*t)": wave,
                    "(tanh((t - 5)/0.001 + 1) - tanh((t - 5)/0.001 - 1))": 0.004 * math.exp(-2.5)}
        for (forcing, exact), method in itertools.product(forcings.items(), ("forward", "adjoint")):
            with self.subTest(forcing, method=method):
                scenario = scenario_of(10, {"x": 1}, {"x": f"(k - 0.5)*{forcing} - x[i]/2"})
                self.assertAlmostEqual(self.gradient(scenario, "final.x[0]", method) / exact, 1, places=5)

    def test_the_gradient_of_an_integral_follows_a_weight_that_the_steps_do_not(self):
        """The integral of sin(50 t) exp(-k t) is 50/(k^2 + 2500), once exp(-k t) has gone."""
        for method in ("forward", "adjoint"):
            with self.subTest(method):
                scenario = scenario_of(60, {"x": 1}, {"x": "-k*x[i]"}, measure={"m": {"integral": "sin(50*t)*x[0]"}})
                self.assertAlmostEqual(self.gradient(scenario, "m", method) / (-50 / 2500.25**2), 1, places=2)

    def test_a_pulse_of_two_tanh_is_followed_from_where_it_is_only_rounding(self):
        """Its area is 4."""
        for method, width in itertools.product(("dopri5", "dop853", "radau5", "auto"), (1e-2, 1e-3, 1e-4)):
            with self.subTest(method, width=width):
                pulse = f"(tanh((t - 6.235)/{width} + 1) - tanh((t - 6.235)/{width} - 1))/{width}"
                found = self.results(scenario_of(10, {"x": 0}, {"x": pulse}, integrator=method))
                self.assertAlmostEqual(found["final.x[1]"], 4, places=5)

    def test_the_time_at_which_a_tank_empties_has_a_gradient(self):
        """That time is 2 sqrt(h)/k."""
        scenario = scenario_of(12, {"h": "2 + i"}, {"h": "-k*sqrt(h[i])"}, [{"when": "h[i] <= 0"}], 3,
                               nonnegative=["h"])
        self.assertAlmostEqual(self.gradient(scenario, "e0[0].first", "auto") / (-8 * math.sqrt(2)), 1, delta=0.03)

    def test_short_pulses_are_found(self):
        bell = 0.001 * math.sqrt(math.pi)
        ticks, kicks = [{"every": 1}], [{"at": "1 + i/10", "set": {"x[i]": 4}}]
        for pulse, events, area in (
                ("exp(-((t - 5 - i/N)/0.001)^2)", [], bell), ("exp(-((t - 5.5)/0.001)^2)", ticks, bell),
                ("exp(-((x[i] - 5 - i/N)/0.001)^2)", [], bell), ("exp(-((x[i] - 9.5)/0.001)^2)", kicks, bell),
                ("1/cosh((t - 3 - i)/0.001)^2", ticks, 0.002),
                ("1/(1 + ((t - 7 + i)/0.001)^2)^2", [], 0.0005 * math.pi)):
            for method in ("auto", "bdf"):
                with self.subTest(pulse, method=method):
                    summary = self.summary(self.save(scenario_of(9, {"x": 0, "y": 0}, {"x": 1, "y": pulse}, events,
                                                                 integrator=method)))
                    self.assertEqual(summary["warnings"], [])
                    for i in range(5):
                        self.assertAlmostEqual(summary["results"][f"final.y[{i}]"] / area, 1, places=5)

    def test_tanks_drain(self):
        """h = (sqrt(h0) - t/2)^2, until it is 0."""
        empty = [{"when": "h[i] <= 0"}]
        for events, method in (([], "auto"), (empty, "auto"), (empty, "dopri5"), (empty, "bdf"),
                               (empty, {"method": "rk4", "step": 0.001})):
            with self.subTest(method, events=events):
                found = self.results(scenario_of(3.3, {"h": "1 + i/2"}, {"h": "-sqrt(h[i])"}, events,
                                                 integrator=method))
                self.assertAlmostEqual(found["final.h[0]"], 0, places=9)
                self.assertAlmostEqual(found["final.h[4]"], (math.sqrt(3) - 1.65)**2, places=7)
                for i in range(4 if events else 0):
                    self.assertAlmostEqual(found[f"e0[{i}].first"], 2 * math.sqrt(1 + i / 2),
                                           delta=2e-3 if isinstance(method, dict) else 1e-4)

    def test_many_tanks_drain(self):
        for ranges in ("loops", "unrolled"):
            found = self.results(scenario_of(3, {"h": "1 + 2*i/N"}, {"h": "-sqrt(h[i])"}, size=1000, ranges=ranges))
            for i in range(1000):
                self.assertAlmostEqual(found[f"final.h[{i}]"], max(math.sqrt(1 + i / 500) - 1.5, 0)**2, delta=1e-6)

    def test_a_root_that_is_clearly_negative_fails_and_names_its_element(self):
        for stop in (1.001, 1.5):
            for rate in ("sqrt", "log"):
                scenario = scenario_of(stop, {"x": "if(i == 3, 1, 9)", "y": 0},
                                       {"x": -1, "y": f"{rate}(x[i]) + 100*(4 - i)^2"})
                self.assertIn("y[3]", self.simrun(self.save(scenario), code=3).stderr.split("error:")[1])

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
