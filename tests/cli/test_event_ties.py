"""Events where a state leaves a bound or comes to it along a tangent, or passes very many. Values are closed forms."""
import itertools
import math
import unittest

from harness import CommandTest

ADAPTIVE = ("auto", "dopri5", "rodas5p", "radau5")
FORMS = ("unrolled", "loops")


class EventTest(CommandTest):
    def results(self, stop, states, derivatives, events=None, integrator="auto", start=0, **model):
        """Every state and event is a range of two, and an event that is text is a condition."""
        def ranged(entries):
            return {f"{name}[i=0..1]": value for name, value in entries.items()}

        listed = [{"name": name, **({"when": event} if isinstance(event, str) else event)}
                  for name, event in ranged(events or {}).items()]
        return self.run_model({"states": ranged(states), "derivatives": ranged(derivatives), "events": listed, **model},
                              stop, integrator, start)

    def run_model(self, model, stop, integrator="auto", start=0):
        summary = self.summary(self.save({"model": {"type": "equations", **model}, "integrator": integrator,
                                          "time": {"start": start, "stop": stop}}))
        self.assertEqual(summary["warnings"], [])
        return summary["results"]


class EmptyTanks(EventTest):
    NEVER = {"below": "h[i] < z[i]", "sine": "sin(h[i]/9) < 0", "least": "min(h[i], t + 1) < 0"}
    ONCE = {"twice": "2*h[i] <= 0", "level": "h[i] <= z[i]", "wet": "h[i]*(2 + sin(t)) > z[i]"}

    def counts(self, results, events):
        return {name: results[f"{name}[1].count"] for name in events}

    def test_no_trigger_sees_a_tank_below_zero(self):
        events = {**self.NEVER, "true": "0 <= min(h[i], 1 + z[i])", "level": "h[i] <= z[i]"}
        for ranges, method, start in itertools.product(FORMS, ADAPTIVE, (0, 100)):
            with self.subTest(ranges, method=method, start=start):
                found = self.results(start + 2, {"h": 0.7, "z": 0}, {"h": -1, "z": 0}, events, method, start,
                                     nonnegative=["h"], ranges=ranges)
                self.assertEqual(self.counts(found, events), {**dict.fromkeys(events, 0), "level": 1})
                self.assertAlmostEqual(found["level[1].first"], start + 0.7, places=12)

    def test_a_tank_fills_once_and_empties_once(self):
        """The inflow is positive between 2 - sqrt(0.9) and 2 + sqrt(0.9)."""
        events = {**self.NEVER, **self.ONCE}
        for ranges, method, drain in itertools.product(FORMS, ADAPTIVE, ("h[i]", "h[i]^1.5", "2*sqrt(h[i])")):
            with self.subTest(ranges, method=method, drain=drain):
                found = self.results(6, {"h": 0, "z": 0}, {"h": f"0.5*(t - 1)*(3 - t) - {drain} - 0.05", "z": 0},
                                     events, method, nonnegative=["h"], ranges=ranges)
                self.assertEqual(self.counts(found, events), {name: int(name in self.ONCE) for name in events})
                self.assertAlmostEqual(found["wet[1].first"], 2 - math.sqrt(0.9), places=5)

    def test_a_tank_that_drains_by_a_root_fills_as_the_fourth_power(self):
        """With this inflow, h = t^4."""
        for method, atol in (("auto", {"atol": 1e-12}), ("rodas5p", {}), ("radau5", {})):
            with self.subTest(method):
                found = self.run_model({"states": {"h": 0}, "derivatives": {"h": "4*t^3 + 8*t^2 - 8*sqrt(h)"},
                                        "nonnegative": ["h"], "events": [{"name": "empty", "when": "h <= 0"}]},
                                       2, {"method": method, **atol})
                self.assertEqual(found["empty.count"], 0)
                self.assertAlmostEqual(found["final.h"], 16, places=5)

    def test_a_tank_with_a_slow_inflow_is_empty_only_between_its_pulses(self):
        """The level rises as the fourth power from t = pi and t = 3 pi, and by SciPy's Radau is 0 again at 7.09956."""
        events = {"empty": "h[i] <= 0", "wet": "h[i] > 0"}
        for ranges, method in itertools.product(FORMS, (*ADAPTIVE, {"method": "rk4", "step": 0.01})):
            with self.subTest(ranges, method=method):
                found = self.results(11, {"h": 0}, {"h": "max(0, -sin(t))^2 - sqrt(h[i])"}, events, method,
                                     nonnegative=["h"], ranges=ranges)
                self.assertEqual(self.counts(found, events), {"empty": 1, "wet": 2})
                self.assertAlmostEqual(found["empty[1].first"], 7.0996, delta=0.002)

    def test_a_tank_stays_empty_as_its_neighbour_empties(self):
        """Both are held at 0 until sin(5t) turns negative."""
        for ranges in FORMS:
            with self.subTest(ranges):
                found = self.summary(self.save({
                    "model": {"type": "equations", "ranges": ranges, "nonnegative": ["h"], "states": {"h[i=0..1]": 0},
                              "derivatives": {"h[i=0..1]": "mod(h[1 - i]/(5 + 2*i), 1) - 2*sin(5*t)"}},
                    "integrator": {"method": "dopri5", "rtol": 1e-9}, "time": {"start": 10, "stop": 11},
                    "measure": {"dry": {"last_time": "h[1] <= 0"}}}))["results"]
                self.assertAlmostEqual(found["dry"], 17 * math.pi / 5, 4)

    def test_a_tank_is_empty_when_the_one_that_feeds_it_is(self):
        """a = (1 - t/2)^2, and b follows it closely."""
        for method in ADAPTIVE:
            with self.subTest(method):
                found = self.results(3, {"a": 1, "b": 0}, {"a": "-sqrt(a[i])", "b": "sqrt(a[i]) - 9*sqrt(b[i])"},
                                     {"empty": "2*b[i] <= 0"}, method, nonnegative=["a", "b"])
                self.assertEqual(found["empty[1].count"], 1)
                self.assertAlmostEqual(found["empty[1].first"], 2, places=3)


class Tangents(EventTest):
    def test_a_state_that_leaves_its_rest_does_not_come_back(self):
        for ranges, method, rate in itertools.product(FORMS, ADAPTIVE, ("min(sin(2*t), 0)", "sin(t)")):
            with self.subTest(ranges, method=method, rate=rate):
                found = self.results(2.6, {"x": 0}, {"x": rate}, {"back": "x[i] == 0"},
                                     {"method": method, "rtol": 1e-9}, ranges=ranges)
                self.assertEqual(found["back.count"], 0)

    def test_nor_does_one_that_a_first_step_leaves_where_it_was(self):
        model = {"states": {"x": 0, "v": 0}, "derivatives": {"x": "v", "v": "t"},
                 "events": [{"name": "back", "when": "x == 0"}]}
        self.assertEqual(self.run_model(model, 1, {"method": "verlet", "step": 0.0005})["back.count"], 0)

    def test_a_departure_beside_another_is_not_late(self):
        """x = (cosh(t), 1 + sinh(t)), and both y rise at once."""
        found = self.results(2, {"x": 1, "y": 0}, {"x": "x[1 - i] - 1 + i", "y": "x[i] - sign(y[1 - i])"},
                             ranges="loops")
        self.assertAlmostEqual(found["final.y[1]"], math.cosh(2) - 1, places=6)

    def test_a_set_that_changes_no_speed_is_no_pile_up(self):
        event = {"when": "max(2, m[i])/(1 + t^2) < 2", "set": {"m[i]": 1}}
        self.assertEqual(self.results(2, {"m": 1}, {"m": 0}, {"once": event})["once[1].count"], 1)

    def test_a_body_at_rest_is_not_moved_by_a_branch_that_is_never_taken(self):
        for states, rates in (({"x": 1, "v": 0}, {"x": "v", "v": "1.5*ceil(x) - 1 - sign(v)"}),
                              ({"x": 0, "v": 0}, {"x": "ceil(v)", "v": "min(x, t)"})):
            with self.subTest(rates):
                found = self.run_model({"states": states, "derivatives": rates}, 2)
                self.assertEqual((found["final.x"], found["final.v"]), (states["x"], 0))

    def test_nor_by_a_push_that_an_event_takes_away_at_the_start(self):
        model = {"states": {"y": 0, "on": 1}, "derivatives": {"y": "if(y > 0, 1, on)"},
                 "events": [{"name": "off", "at": 0, "set": {"on": 0}}]}
        self.assertEqual(self.run_model(model, 2)["final.y"], 0)


class Sets(EventTest):
    def test_a_later_map_reads_a_state_that_an_earlier_one_has_taken_off_its_slide(self):
        kick = {"name": "kick", "at": 1, "set": [{"v": 2}, {"speed": "abs(v)", "way": "sign(v)"}]}
        found = self.run_model({"states": {"v": 0, "speed": 0, "way": 0}, "derivatives": {"v": "0.25 - sign(v)"},
                                "events": [kick]}, 2)
        self.assertEqual((found["final.speed"], found["final.way"]), (2, 1))

    def test_a_corner_in_a_trigger_does_not_make_it_fire_twice(self):
        """Each firing stops z on the bound, and another event lets it go on at once."""
        events = [{"name": "pass", "when": "max(cos(3*z), 0.5) > 0.5", "set": {"speed": 0}},
                  {"name": "resume", "when": "speed == 0", "set": {"speed": 1}}]
        found = self.run_model({"states": {"z": 0.5, "speed": 1}, "derivatives": {"z": "speed"}, "events": events}, 20)
        self.assertEqual(found["pass.count"], math.floor((3 * 20.5 + math.pi / 3) / (2 * math.pi)))

    def test_nor_does_a_set_that_lands_on_the_corner(self):
        event = {"crosses": "max(t, y[i]) - 0.5", "set": {"y[i]": 0.5}}
        self.assertEqual(self.results(2, {"y": 0.25}, {"y": 0}, {"pass": event}, ranges="loops")["pass[1].count"], 1)


class ManyBreakpoints(EventTest):
    def test_a_trigger_passes_those_at_which_it_cannot_turn(self):
        """x = e^t, which passes 10^13 whole numbers."""
        for trigger, level in (({"when": "floor(x) >= 1e12"}, 1e12), ({"when": "round(x) == 123456789"}, 123456788.5),
                               ({"crosses": "ceil(x) - 1e9"}, 1e9 - 1), ({"when": "mod(x, 1) > 2 or x > 5e8"}, 5e8),
                               ({"when": "floor(x) < 0"}, None)):
            with self.subTest(trigger):
                events = [{"name": "far", **trigger}, {"name": "near", "when": "x > 7e6"}]
                found = self.run_model({"states": {"x": 1}, "derivatives": {"x": "x"}, "events": events}, 30)
                self.assertEqual((found["far.count"], found["near.count"]), (int(level is not None), 1))
                self.assertAlmostEqual(found["near.first"], math.log(7e6), places=6)
                if level:
                    self.assertAlmostEqual(found["far.first"], math.log(level), places=6)

    def test_it_still_fires_at_each_that_turns_it(self):
        """The second holds in the last 0.0005*(k - 500) of period k, for k from 501 to 999."""
        for condition, count in (("mod(1000*x, 1) < 0.5", 999), ("mod(1000*x, 1) + floor(1000*x)/2000 > 1.25", 499)):
            with self.subTest(condition):
                model = {"states": {"x": 0}, "derivatives": {"x": 1}, "events": [{"name": "tick", "when": condition}]}
                self.assertEqual(self.run_model(model, 0.9999, {"method": "rk4", "step": 1})["tick.count"], count)

    def test_a_blow_up_under_such_a_trigger_is_not_blamed_on_the_switch(self):
        model = {"type": "equations", "states": {"x": 1}, "derivatives": {"x": "x^2 + 0.1"},
                 "events": [{"name": "never", "when": "round(3*x) == 2", "stop": True}]}
        done = self.simrun(self.save({"model": model, "time": {"stop": 5}}), code=3)
        self.assertRegex(done.stderr, r"t = 0\.9685")
        self.assertNotIn("switch", done.stderr)

    def test_the_time_of_a_firing_keeps_its_derivative(self):
        for level in range(60, 350, 10):
            results = self.summary(self.save({
                "parameters": {"v": 50}, "time": {"stop": 10},
                "model": {"type": "equations", "states": {"x": 0}, "derivatives": {"x": "v"},
                          "events": [{"name": "far", "when": f"floor(x) >= {level}"}]},
                "study": {"sensitivity": {"of": ["far.first"], "to": ["v"]}}}))["results"]
            self.assertAlmostEqual(results["d(far.first)/d(v)"], -level / 50**2, 9, level)


class NestedBreakpoints(EventTest):
    def test_ceil_jumps_as_its_argument_leaves_a_rest(self):
        events = {"late": "t > ceil(max(t, 2))", "ahead": "x[i] > ceil(max(x[i], 2))", "leaves": "ceil(max(t, 2)) > 2"}
        for ranges, method in itertools.product(FORMS, ADAPTIVE):
            with self.subTest(ranges, method=method):
                found = self.results(2.875, {"x": 0}, {"x": 1}, events, method, ranges=ranges)
                self.assertEqual([found[f"{name}[1].count"] for name in events], [0, 0, 1])

    def test_ceil_of_mod_is_zero_for_an_instant(self):
        for ranges in FORMS:
            with self.subTest(ranges):
                found = self.results(2.625, {"x": 0}, {"x": 0}, {"whole": "ceil(mod(t, 1)) <= 0.3"}, ranges=ranges)
                self.assertEqual(found["whole[1].count"], 2)
                self.assertAlmostEqual(found["whole[1].last"], 2, 12)

    def test_mod_of_a_delayed_value_is_not_negative_as_it_leaves_zero(self):
        for ranges in FORMS:
            with self.subTest(ranges):
                found = self.results(3, {"x": -2}, {"x": 0}, {"e": "mod(t*delay(x[i], 1), 0.5) < 0"}, ranges=ranges)
                self.assertEqual(found["e[1].count"], 0)

    def test_a_switch_on_a_delayed_value_is_not_misled_by_one_inside_it(self):
        wraps = "floor(clamp(mod(delay(x[i], 0.5), 1), 0, 3))"
        never = {"rest": "floor(delay(max(x[i], 2), 1)) < 1.5", "below": f"{wraps} < -0.6", "above": f"{wraps} > 0.4"}
        for ranges, method, rate in itertools.product(FORMS, ("auto", "bdf"), (0.3, 1.3, -0.45)):
            with self.subTest(ranges, method=method, rate=rate):
                found = self.results(7.913, {"x": 0 if rate > 0 else 0.2}, {"x": rate}, never, method, ranges=ranges)
                self.assertEqual([found[f"{name}[1].count"] for name in never], [0, 0, 0])

    def test_floor_of_a_delayed_tank_does_not_chatter(self):
        """The level is max(0, cos(2t) - 0.75), and then 1 + cos(2t) from t = pi/2, which is 1 at t = 3 pi/4."""
        for ranges in FORMS:
            with self.subTest(ranges):
                found = self.results(2.625, {"h": 0.25}, {"h": "-2*sin(2*t)"},
                                     {"full": "max(0.3, floor(delay(h[i], 0.25))) > 0.5"},
                                     ranges=ranges, nonnegative=["h"])
                self.assertEqual(found["full[1].count"], 1)
                self.assertAlmostEqual(found["full[1].first"], 0.75 * math.pi + 0.25, 5)

    def test_a_state_is_not_moved_by_a_branch_that_ends_as_the_step_begins(self):
        found = self.run_model({"states": {"x": 0, "y": 2}, "events": [{"name": "moves", "when": "x > 0"}],
                                "derivatives": {"x": "if(delay(y, 1) > 2, 2, delay(y, 1)) - 2", "y": 1}},
                               2.375, "dopri5")
        self.assertEqual((found["moves.count"], found["final.x"]), (0, 0))

    def test_mod_leaves_zero_along_a_tangent_beside_other_switches(self):
        """The rate is 1 - t^2."""
        found = self.run_model({"states": {"y": 0, "z": 0},
                                "derivatives": {"y": -1, "z": "mod(min(min(t, 0), y*t), 1)"}},
                               0.5, {"method": "rk4", "step": 0.01})
        self.assertAlmostEqual(found["final.z"], 0.5 - 0.5**3 / 3, 12)


class Bands(CommandTest):
    def test_conditions_on_abs_have_the_times_of_a_sine(self):
        """Up to t = 5.9, where sin(t) is -0.37."""
        sixth, stop = math.pi / 6, 5.9
        times = {"abs(x) > 0.5": (sixth, 11 * sixth), "0.5 <= abs(x)": (sixth, 11 * sixth), "abs(x) < 0.5": (0, stop),
                 "abs(x + 1) <= 0.5": (7 * sixth, 11 * sixth), "abs(x - 0.5) <= 0": (sixth, 5 * sixth),
                 "abs(x) > -1": (0, stop), "not (abs(x - 2) >= 1.5)": (sixth, 5 * sixth)}
        for condition, (first, last) in times.items():
            with self.subTest(condition):
                found = self.summary(self.save({
                    "model": {"type": "equations", "states": {"x": 0}, "derivatives": {"x": "cos(t)"}},
                    "integrator": {"rtol": 1e-11}, "time": {"stop": stop},
                    "measure": {"from": {"first_time": condition}, "to": {"last_time": condition}}}))["results"]
                self.assertAlmostEqual(found["from"], first, 8)
                self.assertAlmostEqual(found["to"], last, 8)


class CornersPastASwitch(EventTest):
    def test_the_norm_of_a_clipped_gust_has_the_area_of_the_gust(self):
        for method, width, norm in itertools.product(ADAPTIVE, (0.03, 0.1, 0.5, 0.87),
                                                     ("hypot(w, 1e-9)", "sqrt(w^2 + 1e-18)")):
            with self.subTest(method=method, width=width, norm=norm):
                found = self.run_model({"states": {"q": 0}, "derivatives": {"q": norm},
                                        "define": {"w": f"max(0, 3*(1 - ((t - 5)/{width})^2))"}}, 10, method)
                self.assertAlmostEqual(found["final.q"], 4 * width, 5)

    def test_a_power_beside_a_switch_does_not_stall_loops(self):
        found = self.results(102.375, {"x": -2, "dose": 0},
                             {"x": "min(max(t - 100, 0), 1)", "dose": "2^(-((t - 100.5)/0.01)^2)"}, {"never": "0 > 0"},
                             {"method": "auto", "rtol": 1e-9}, 100, ranges="loops")
        self.assertAlmostEqual(found["final.dose[1]"], 0.01 * math.sqrt(math.pi / math.log(2)), 7)


class BackwardInTime(CommandTest):
    def test_a_nonnegative_state_that_comes_to_zero_gets_a_warning(self):
        for start, codes in ((0.5, ["unresolved"]), (1.5, [])):
            summary = self.summary(self.save({
                "model": {"type": "equations", "states": {"h": start}, "derivatives": {"h": "cos(t)"},
                          "nonnegative": ["h"]}, "time": {"stop": -10}}))
            self.assertEqual([warning["code"] for warning in summary["warnings"]], codes)


class Windows(CommandTest):
    def test_a_delayed_jump_and_an_input_that_jump_at_the_end_are_read_on_one_side(self):
        """Before t = 1.5 the ratio is -2/(1 + 0.25^2), and at that time -1."""
        results = self.summary(self.save({
            "model": {"type": "equations", "states": {"x": 0.25}, "derivatives": {"x": 0},
                      "inputs": {"u": {"points": [[0.5, -2], [1.5, -1]], "interpolate": "hold"}},
                      "events": [{"name": "clear", "every": 0.3, "offset": 0.5, "set": {"x": 0}}]},
            "integrator": "radau5", "time": {"stop": 2.625},
            "measure": {"least": {"min": "u/(1 + delay(x, 1)^2)", "to": 1.5}}}))["results"]
        self.assertAlmostEqual(results["least"], -32 / 17, 12)

    def test_a_delayed_jump_that_arrives_at_time_zero_is_no_reason_to_warn(self):
        summary = self.summary(self.save({
            "model": {"type": "equations", "states": {"x": 1.5}, "derivatives": {"x": 1},
                      "events": [{"name": "reset", "every": 0.25, "offset": 0.25, "set": {"x": 2}}]},
            "integrator": {"method": "rk4", "step": 0.001}, "time": {"start": -1, "stop": 2},
            "measure": {"most": {"max": "delay(x, 0.75)"}}}))
        self.assertEqual(summary["warnings"], [])
        self.assertAlmostEqual(summary["results"]["most"], 2.25, 10)


if __name__ == "__main__":
    unittest.main()
