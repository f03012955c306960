"""What loops could pass over: a piece of a range that is one element long, the instant at which a delayed jump arrives,
a crossing by a jump, and short pulses. Against closed forms."""
import math
import unittest

from test_loop_features import LoopTest, recurrence_of, scenario_of, with_ranges
from test_loop_hybrid import each, ranged


def varying(*elements):
    return {"sensitivity": {"of": [f"final.{elements[0]}"], "to": [f"states.{name}" for name in elements]}}


class NamedElements(LoopTest):
    def test_the_elements_beside_them_keep_their_values(self):
        states = {"x[i=1..6]": "10*i + sum(j=1..20, i*j)"}
        for named in (["x[2]"], ["x[5]"], ["x[2]", "x[4]"]):
            for scenario in (scenario_of(1, {"x[i=1..6]": "220*i"}, {"x[i=1..6]": 0}, study=varying(*named)),
                             recurrence_of(2, {"x[i=1..6]": "220*i"}, {"x[i=1..6]": "x[i]"}, study=varying(*named)),
                             scenario_of(1, {**states, "x[2]": 440, "x[4]": 880}, {"x[i=1..6]": 0})):
                with self.subTest(named):
                    self.assert_close(self.results(scenario), {f"final.x[{i}]": 220 * i for i in range(1, 7)}, 0)

    def test_so_do_rows_and_columns(self):
        key = "u[i=1..3][j=1..3]"
        results = self.results(scenario_of(1, {key: "10*i + j"}, {key: 0}, study=varying("u[2][2]")))
        self.assert_close(results, {f"final.u[{i}][{j}]": 10 * i + j for i in (1, 2, 3) for j in (1, 2, 3)}, 0)


class Switches(LoopTest):
    def test_one_that_holds_abs_lets_the_state_through_zero(self):
        for rate, area in (("ceil(abs(x[i]))", 1.5), ("max(abs(x[i]), 0)", 0.625), ("sign(abs(x[i]))", 1.5)):
            with self.subTest(rate):
                results = self.results(scenario_of(1.5, each(x=1, q=0), each(x=-1, q=rate), {"N": 2}))
                self.assert_close(results, {"final.x[1]": -0.5, "final.q[1]": area}, 1e-7)

    def test_a_corner_brings_one_to_rest_on_its_breakpoint_under_a_fixed_step(self):
        for rate in ("sign(min(0, z[i] - 0.5))", "sign(min(z[i] >= 9, t - 0.5))"):
            with self.subTest(rate):
                results = self.results(scenario_of(2, each(z=0, q=0), each(z=1, q=rate), {"N": 2},
                                                   {"method": "rk4", "step": 0.3}))
                self.assert_close(results, {"final.q[1]": -0.5}, 1e-12)

    def test_forward_euler_lets_a_slide_go(self):
        """From t = 1 it sums h*(t - 1) at the start of each step, which is half a step short of the integral."""
        for step in (0.25, 0.1, 0.001):
            results = self.results(scenario_of(2, each(y=0), each(y="t - sign(y[i])"), {"N": 2},
                                               {"method": "euler", "step": step}))
            self.assert_close(results, {"final.y[1]": (1 - step) / 2}, 1e-12)

    def test_a_comparison_that_only_the_far_side_of_a_wrap_would_reach_stays_true(self):
        results = self.results(scenario_of(2.625, each(y=0, q=0), each(y=2, q="1 >= mod(mod(y[i], 0.75), 1)"),
                                           {"N": 2}))
        self.assert_close(results, {"final.q[1]": 2.625}, 1e-9)

    def test_a_slide_ends_when_its_argument_turns_constant(self):
        """y is held at 1 until t = 1, and then rises at a rate of 1."""
        events = ranged(off={"at": 1, "set": {"c[i]": 0}})
        for argument in ("if(t <= 1, y[i], 1)", "if(c[i] == 1, y[i], 1)", "1 + c[i]*(y[i] - 1)"):
            for start in (1, 0.5):
                with self.subTest(argument, start=start):
                    scenario = scenario_of(2.5, each(y=start, c=1), each(y=f"if(1 < {argument}, 0, 1)"), {"N": 2},
                                           events=events)
                    self.assert_close(self.as_unrolled(scenario, 1e-9), {"final.y[1]": 2.5}, 1e-9)

    def test_a_slide_ends_when_another_switch_lands_on_its_surface(self):
        """Until c is 0, the rate below x = 0 holds x there. From then on it is -1 on both sides."""
        events = ranged(up={"at": 1, "set": {"c[i]": 0}})
        for rate in ("mod(max(c[i], x[i]), 1) - 1", "if(x[i] < 0, 1, -1) - 2*(x[i] < c[i])"):
            with self.subTest(rate):
                scenario = scenario_of(1.75, each(x=0.25, c=-0.5), each(x=rate), {"N": 2}, events=events)
                self.assert_close(self.as_unrolled(scenario, 1e-7), {"final.x[1]": -0.75}, 1e-7)

    def test_floor_is_left_along_a_tangent(self):
        results = self.results(scenario_of(1, each(x=-1, q=0), each(x="-t", q="floor(x[i])"), {"N": 2}))
        self.assert_close(results, {"final.q[1]": -2}, 1e-5)


class Nonnegative(LoopTest):
    def test_a_cell_that_decays_is_never_below_zero_and_empties_at_most_once(self):
        for rate, condition, count in (("-(1 + 5*i)*h[i]", "h[i] < 0", 0), ("-sqrt(h[i])", "h[i] <= 0", 30)):
            with self.subTest(rate):
                scenario = scenario_of(20, each(h="1 + i/N"), each(h=rate), {"N": 30}, nonnegative=["h"],
                                       events=ranged(empty={"when": condition}))
                self.assertEqual(self.results(scenario)["empty.count"], count)

    def test_no_trigger_sees_a_dip_below_zero(self):
        """h = 1 - 2*(1 - cos(3t))/3 is 0 at t = 2*pi/9, and leaves along a tangent at pi/3."""
        never = ["h[i] < 0", "h[i] >= 0", "min(1, 2*h[i]) < 0", "0 < -h[i]", "h[i] < level", "floor(h[i]) < 0",
                 "if(h[i] < 0, -h[i], h[i]) >= 0"]
        once = [{"when": "h[i] == 0"}, {"crosses": "h[i]"}, {"when": "abs(h[i]) <= level"}]
        events = ranged(**{f"never{k}": {"when": condition} for k, condition in enumerate(never)},
                        **{f"once{k}": trigger for k, trigger in enumerate(once)})
        expected = {f"never{k}.count": 0 for k in range(len(never))}
        expected |= {f"once{k}[1].last": 2 * math.pi / 9 for k in range(len(once))}
        for method in ("dopri5", "rodas5p", "radau5"):
            for ranges in ("loops", "unrolled"):
                with self.subTest(method=method, ranges=ranges):
                    scenario = scenario_of(2.625, each(h=1), each(h="-2*sin(3*t)"), {"N": 2, "level": 0},
                                           {"method": method, "rtol": 1e-9}, nonnegative=["h"], events=events)
                    self.assert_close(self.results(with_ranges(scenario, ranges)), expected, 1e-7)

    def test_backward_euler_reaches_zero_and_leaves_it(self):
        """From t = 1 it sums h*(t - 1) at the end of each step, which is half a step more than the integral."""
        scenario = scenario_of(2, each(h=0.11), each(h="t - 1"), {"N": 2}, {"method": "backward_euler", "step": 0.1},
                               nonnegative=["h"])
        self.assert_close(self.results(scenario), {"final.h[1]": 0.55}, 1e-9)

    def test_a_chain_that_fills_from_zero_beside_a_trigger_on_its_mean(self):
        """Until the front reaches the end, the total is t."""
        events = [{"name": "full", "when": "sum(i=0..N-1, h[i])/N > 0.1", "stop": True}]
        scenario = scenario_of(99, each(h=0), each(h="if(i > 0, h[i-1], 1) - h[i]"), {"N": 100}, nonnegative=["h"],
                               events=events)
        self.assert_close(self.results(scenario), {"full.first": 10}, 1e-7)

    def test_underflow_far_ahead_of_a_front_is_no_pile_up(self):
        """Until the front reaches the end, the total is t."""
        for rate in ("if(i > 0, h[i-1], 1) - h[i]", "if(i > 0, h[i-1] - h[i], 1) + if(i < N - 1, h[i+1] - h[i], 0)"):
            for size in (200, 400):
                with self.subTest(rate, size=size):
                    scenario = scenario_of(3, each(h=0), each(h=rate), {"N": size}, "dopri5", nonnegative=["h"],
                                           events=ranged(wet={"when": "h[i] > 0"}))
                    results = self.results(scenario)
                    self.assertEqual(results["final.t"], 3)
                    self.assertAlmostEqual(sum(results[f"final.h[{i}]"] for i in range(size)), 3, places=6)


class Events(LoopTest):
    def test_a_set_that_takes_a_state_off_its_bound_is_read_at_that_instant(self):
        """h reaches 1.5 at t = 1.5, and the set takes it on the way that it was going."""
        for start, rate, comparison in ((0, 1, ">"), (3, -1, "<")):
            for trigger in ({"at": 1.5}, {"when": "t >= 1.5"}):
                events = ranged(jump={**trigger, "set": {"h[i]": 3 - start}},
                                past={"when": f"t == 1.5 and h[i] {comparison} 1.5"})
                for method in ("auto", "dopri5", {"method": "rk4", "step": 0.1}):
                    with self.subTest(events, method=method):
                        results = self.results(scenario_of(2, each(h=start), each(h=rate), {"N": 2}, method,
                                                           events=events))
                        self.assert_close(results, {"past.count": 2, "past.first": 1.5}, 1e-12)

    def test_one_that_sets_a_factor_of_its_own_condition_fires_once(self):
        events = ranged(turn={"when": "0 <= y[i]*x[i]", "set": {"y[i]": 0.5}})
        for rtol in (1e-8, 1e-9, 1e-10):
            results = self.results(scenario_of(2.625, each(x=-1, y=0.5), each(x="0.5 - x[i]", y="x[i]"), {"N": 2},
                                               {"method": "dop853", "rtol": rtol}, events=events))
            self.assert_close(results, {"turn.count": 2, "turn.first": math.log(3)}, 1e-7)

    def test_one_reads_the_delayed_jump_that_arrives_with_it(self):
        """Each firing adds what the last one left, so x doubles."""
        for method in ("auto", "bdf", {"method": "rk4", "step": 0.1}):
            for lag, stop in ((1, 3), (1, 2.5), (0.3, 1.2)):
                events = ranged(add={"every": lag, "offset": 0.5, "set": {"x[i]": f"x[i] + delay(x[i], {lag})"}})
                with self.subTest(method=method, lag=lag, stop=stop):
                    results = self.results(scenario_of(stop, each(x="1 + i"), each(x=0), {"N": 2}, method,
                                                       events=events))
                    self.assert_close(results, {"final.x[0]": 8, "final.x[1]": 16}, 1e-12)

    def test_abs_does_not_cross_as_it_leaves_zero_along_a_tangent(self):
        events = ranged(zero={"crosses": "abs(x[i])"}, off={"when": "abs(x[i]) > 0"})
        for method in ("auto", {"method": "midpoint", "step": 0.1}):
            for rate in ("-2*t", "2*t"):
                with self.subTest(rate, method=method):
                    results = self.results(scenario_of(1, each(x=0), each(x=rate), {"N": 2}, method, events=events))
                    self.assert_close(results, {"zero.count": 0, "off.count": 2, "off.last": 0}, 1e-9)

    def test_a_jump_across_zero_and_back_is_two_crossings(self):
        for crosses, count in (("floor(x[i]) - 0.5", 2), ("if(x[i] > 1, 1, -1)", 2), ("x[i] - 1", 1)):
            events = ranged(back={"crosses": crosses, "set": {"x[i]": "x[i] - 0.25"}})
            with self.subTest(crosses):
                results = self.as_unrolled(scenario_of(1.1, each(x=0), each(x=1), {"N": 2}, events=events), 1e-9)
                self.assertEqual(results["back[1].count"], count)

    def test_a_set_is_read_at_the_instant_itself(self):
        """t == 1.5 holds throughout the events of that instant."""
        reset = ranged(low={"when": "x[i] < 1.1 or t == 1.5", "set": {"x[i]": 0.5}})
        arming = ranged(arm={"when": "t >= 1.5", "set": {"x[i]": 7}}, low={"when": "x[i] > 5 and t == 1.5"})
        nested = ranged(arm={"when": "t >= 1", "set": {"x[i]": 7}}, low={"when": "x[i] > 5 and mod(t, 1) <= 0"})
        for events, stop in ((reset, 2.625), (arming, 2), (nested, 1.5)):
            with self.subTest(events):
                results = self.as_unrolled(scenario_of(stop, each(x=0.5), each(x=1), {"N": 2}, events=events), 1e-9)
                self.assertEqual(results["low[1].count"], 1)

    def test_a_side_is_judged_once_no_event_is_due(self):
        """The second set takes back the first, while t is still on its bound."""
        events = ranged(up={"when": "t >= 1", "set": {"x[i]": 1}}, down={"when": "x[i] > 0.5", "set": {"x[i]": 0}},
                        late={"when": "x[i] > 0.5 and t > 1"})
        results = self.as_unrolled(scenario_of(2, each(x=0), each(x=0), {"N": 2}, events=events), 1e-9)
        self.assertEqual((results["down[1].count"], results["late[1].count"]), (1, 0))

    def test_a_count_takes_the_index(self):
        def counting(count, ranges):
            events = ranged(tick={"every": 1, "count": count, "set": {"x[i]": "x[i] + 1"}})
            return with_ranges(scenario_of(9, each(x=0), each(x=0), {"N": 3, "n": [4, 0, 2]}, events=events), ranges)

        for ranges in ("loops", "unrolled"):
            self.assert_close(self.results(counting("n[i] + i", ranges)),
                              {"final.x[0]": 4, "final.x[1]": 1, "final.x[2]": 4}, 0)
            self.assert_close(self.results(counting("i", ranges)), {"final.x[0]": 0, "final.x[2]": 2}, 0)
            for count in ("i/2", "-i"):
                failed = self.simrun(self.save(counting(count, ranges)), code=2)
                self.assertIn("for tick[1], this is", failed.stderr)


class Pulses(LoopTest):
    """x[i] = (1 + i/3)*t, so a pulse of area A in x[i] adds A/(1 + i/3)."""

    def check(self, rate, expected, size=4, method="auto"):
        with self.subTest(rate=rate, method=method):
            scenario = scenario_of(10, each(x=0, v=0), each(x="1 + i/3", v=rate), {"N": size}, method)
            summary = self.summary(self.save(scenario))
            self.assertEqual(summary["warnings"] + summary.get("notes", []), [])
            self.assert_close(summary["results"], {f"final.v[{i}]": expected(i) for i in range(size)}, 1e-4)

    def test_in_delayed_values(self):
        for subject in ("delay(x[i], 1)", "delay(x[i], 1 + i/7)"):
            for method in ("auto", "bdf"):
                rate = f"1000*exp(-(({subject} - 5)*1000)^2)"
                self.check(rate, lambda i: math.sqrt(math.pi) / (1 + i / 3), method=method)

    def test_of_a_long_sum(self):
        speed = sum(1 + j / 3 for j in range(20))
        self.check("1000*exp(-((sum(j=0..N-1, x[j]) - 50 - i)*1000)^2)", lambda i: math.sqrt(math.pi) / speed, 20)

    def test_in_the_terms_of_a_long_sum(self):
        area = sum(math.sqrt(math.pi) / (1 + j / 3) for j in range(17))
        self.check("sum(j=0..N-1, (1 + i)*1000*exp(-((x[j] - 5)*1000)^2))", lambda i: (1 + i) * area, 17)
        self.check("sum(j=0..N-1, 1000*exp(-((delay(x[j], 1) - 5 - mod(i, 2))*1000)^2))", lambda i: area, 17)
        self.check("sum(j=0..N-1, 1000*exp(-((t - 1 - j/3)*1000)^2))", lambda i: 17 * math.sqrt(math.pi), 17)

    def test_a_sum_that_is_too_long_to_search_gets_a_warning(self):
        scenario = scenario_of(1e-9, each(x="i"), each(x="sum(j=0..N-1, 1/(1 + (x[i] - x[j])^2))"), {"N": 3200},
                               output={"columns": ["x[0]"], "results": ["x[0]"]})
        self.assertEqual([warning["code"] for warning in self.summary(self.save(scenario))["warnings"]], ["unresolved"])

    def test_made_of_corners_where_elements_read_each_other(self):
        z = "((x[mod(i + 1, N)] - 5)*1000)"
        for shape, area in ((f"max(0, 1 - abs({z}))", 1), (f"max(min(1 + {z}, 1 - {z}), 0)", 1),
                            (f"1 - min(1, abs({z}))", 1), (f"max(0, 1 - {z}^2)", 4 / 3),
                            (f"max(0, (1 - {z})*(1 + {z}))", 4 / 3)):
            self.check(f"1000*({shape})", lambda i: area / (1 + (i + 1) % 4 / 3))

    def test_the_corners_of_a_limiter_and_a_clamp_are_left_to_the_error_control(self):
        left, right = "x[i] - x[mod(i - 1, N)]", "x[mod(i + 1, N)] - x[i]"
        for rate in (f"max(0, min({left}, {right})) + min(0, max({left}, {right}))", f"min(1, max(0, {right}))"):
            summary = self.summary(self.save(scenario_of(1, each(x="sin(i)"), each(x=rate), {"N": 9})))
            self.assertIn("a narrow pulse made of them can be missed", summary["notes"][0])


if __name__ == "__main__":
    unittest.main()
