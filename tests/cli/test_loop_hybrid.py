"""Sliding, the options of events, lags by element, ragged sums, and derivatives through instants, all as loops: against
closed forms, the same models worked out here, and the unrolled form."""
import math
import random
import unittest

from harness import changed
from test_loop_features import LoopTest, recurrence_of, scenario_of, with_ranges


def each(**values):
    return {f"{name}[i=0..N-1]": value for name, value in values.items()}


def ranged(**events):
    return [{"name": f"{name}[i=0..N-1]", **event} for name, event in events.items()]


TIGHT = {"method": "auto", "rtol": 1e-10}


class Sliding(LoopTest):
    def test_blocks_on_springs_stick(self):
        """Each half swing takes twice the friction off the amplitude, until the spring is too weak."""
        def rest(x):
            return x if abs(x) <= 0.3 else rest(math.copysign(0.6, x) - x)

        for size, method in ((60, "auto"), (7, "bdf"), (7, "rodas5p"), (7, {"method": "rk4", "step": 0.02})):
            with self.subTest(method):
                results = self.results(scenario_of(14, each(x="0.11 + 2*i/N", v=0),
                                                   each(x="v[i]", v="-x[i] - 0.3*sign(v[i])"), {"N": size}, method))
                self.assert_close(results, {f"final.x[{i}]": rest(0.11 + 2 * i / size) for i in range(size)}, 1e-6)
                self.assertEqual({results[f"final.v[{i}]"] for i in range(size)}, {0})

    def test_a_block_is_let_go_by_a_brief_push(self):
        """v' = 1.01 - (t - c)^2 - sign(v) leaves 0 at c - 0.1 and is back at c + 0.2."""
        results = self.results(scenario_of(
            9, each(x=0, v=0), each(x="v[i]", v="max(1.01 - (t - 2 - i)^2, 0.5) - sign(v[i])"), {"N": 5},
            events=ranged(go={"when": "v[i] > 0"}, halt={"when": "v[i] <= 0"})))
        self.assert_close(results, {"go[3].count": 1, "go[3].first": 4.9, "halt[3].first": 5.2}, 1e-9)
        self.assertAlmostEqual(results["final.x[3]"], 2.25e-4, places=10)

    def test_relays_hold_their_temperatures(self):
        """T reaches its set point s at log(2/(2 - s)). From there the mean power is s."""
        heat = "if(T[{0}] < 0.5 + {0}/N, 2, 0)"
        results = self.results(scenario_of(
            3, {**each(T=0, E=0), "all": 0},
            {**each(T=heat.format("i") + " - T[i]", E=heat.format("i")), "all": f"sum(j=0..N-1, {heat.format('j')})"},
            {"N": 20}))
        points = [0.5 + i / 20 for i in range(20)]
        energies = [3 * s + (2 - s) * math.log(2 / (2 - s)) for s in points]
        expected = {"final.T[7]": points[7], "final.E[7]": energies[7], "final.all": sum(energies)}
        self.assert_close(results, expected, 1e-7)

    def test_coupled_elements_match_the_unrolled_form(self):
        left, right = "[mod(i - 1, N)]", "[mod(i + 1, N)]"
        kick = ranged(kick={"every": "1 + i/9", "offset": 0.5, "set": {"v[i]": "v[i] + 0.2"}})
        for rate, events in [
                (f"x{left} - 2*x[i] + x{right} + 0.4*t - x[i] - sign(v[i])", []),
                ("sin(2*t + i) - 0.6*sign(v[i])", kick),
                (f"if(v[i] < 0.3*sin(t), 1.2, 0) - 0.5 + 0.4*(v{left} - v[i])", []),
                ("-2*sign(x[i] + v[i]) + sin(3*t)", []),
                ("-x[i] - 0.7*sign(v[i] - 0.3)", []),
                ("sum(j=0..N-1, x[j])/N + sin(t + i) - 0.9*sign(v[i])", []),
                ("cos(t + i) + if(i > 0, 0.8*sign(v[i-1] - v[i]), 0) + if(i < 4, 0.8*sign(v[i+1] - v[i]), 0)", []),
                ("0.4 + if(x[i] + v[i] > 0 and x[i] > 0.11, -1.5, 0.2)", []),
                ("-x[i] - 1.5*sign(v[i] - 0.3*sin(t))", ranged(up={"when": "v[i] > 0.1", "set": {"w[i]": "w[i] + 1"}})),
                ("w[i]/9 - 0.2 - if(v[i] > 0, 2, 0)", ranged(back={"when": "v[i] <= 0", "set": {"w[i]": 3}})),
                ("0.7 + 0.6*sin(2*t) - floor(2*v[i])/2", [])]:
            with self.subTest(rate):
                self.as_unrolled(scenario_of(
                    4, each(x="sin(3*i + 1)", v="cos(i)/2", w=0),
                    each(x="v[i]", v=rate, w="sign(v[i]) + if(v[i] > 0, 1, 0) + if(v[i] == 0, 3, 0)"),
                    {"N": 17 if "sum" in rate else 5}, TIGHT, events=events), 1e-6)

    def test_a_measure_that_would_miss_the_mixture_is_warned_of(self):
        scenario = scenario_of(2, each(v=1), each(v="0.3 - sign(v[i])"), {"N": 3},
                               measure={"force": {"mean": "sign(v[1])"}})
        self.assertEqual([warning["code"] for warning in self.summary(self.save(scenario))["warnings"]], ["unresolved"])
        moving = changed(scenario, measure={"share": {"mean": "v[1] > 0"}})
        self.assertEqual(self.summary(self.save(moving))["warnings"], [])
        self.assertAlmostEqual(self.results(moving)["share"], 1 / 1.4, places=8)


class EventOptions(LoopTest):
    def test_they_match_the_unrolled_form(self):
        add = {"set": {"y[i]": "2*y[i] + x[i]"}}
        for events in [
                ranged(a={"every": 1, "priority": "sin(i + t)", "set": {"y[0]": "y[0]/2 + i"}},
                       b={"every": 0.5, "priority": 0, "set": {"y[0]": "y[0]/3 + i"}}, c={"at": 1, **add}),
                ranged(a={"every": "0.3 + i/10", "offset": "i/7", "until": "2 + i/4", **add}),
                ranged(a={"every": 0.4, "offset": "i/7", "count": 3, **add}),
                ranged(a={"at": ["i/3", 1, "2 - i"], **add}, b={"at": "list", **add}, c={"at": "rows[i]", **add}),
                ranged(a={"when": "x[i] > 0.8", "after": "0.15*i", "persistent": False, **add}),
                ranged(a={"when": "x[i] > 0.5", "after": 0.3, "values_from": "trigger", **add}),
                ranged(a={"crosses": "abs(x[i]) - 0.5", "set": {"y[i]": "sum(j=0..19, y[mod(j, N)])/30 + 1"}})]:
            with self.subTest(events):
                self.as_unrolled(scenario_of(
                    3, each(x="sin(i)", y=0), each(x="3*cos(3*t + i)", y="-y[i]"),
                    {"N": 5, "list": [0.7, 0.2], "rows": [[i / 5, 2.5, 1 + i] for i in range(5)]}, TIGHT,
                    events=events, seed=3), 1e-7)

    def test_very_many_go_by_priority(self):
        events = ranged(a={"at": 1, "priority": "mod(7*i, N)", "set": {"place[i]": "count", "count": "count + 1"}})
        results = self.results(scenario_of(1, {**each(place=0), "count": 0}, {}, {"N": 2500}, events=events,
                                           output={"columns": ["count"], "results": ["place[0..9]"]}))
        self.assert_close(results, {f"final.place[{i}]": 2499 - 7 * i for i in range(10)}, 0)

    def test_refractory_neurons(self):
        events = ranged(spike={"when": "v[i] > 1 and t > last[i] + 0.5", "set": {"v[i]": 0, "last[i]": "t"}})
        results = self.results(scenario_of(2.2, each(v=0, last=-1), each(v="1 + i"), {"N": 4}, events=events))
        self.assert_close(results, {"spike[0].last": 2, "spike[3].count": 4, "spike[3].last": 1.75}, 1e-9)

    def test_balls_come_to_rest(self):
        events = ranged(bounce={"when": "y[i] < 0", "set": {"v[i]": "-v[i]/2"},
                                "on_zeno": {"v[i]": 0, "g[i]": 0, "at[i]": "t"}})
        scenario = scenario_of(20, each(y="1 + i", v=0, g=1, at=0), each(y="v[i]", v="-g[i]"), {"N": 6}, events=events)
        summary = self.summary(self.save(scenario))
        self.assertEqual((summary["stop_reason"], summary["warnings"]), ("stop_time", []))
        self.assert_close(summary["results"], {f"final.at[{i}]": 3 * math.sqrt(2 + 2 * i) for i in range(6)}, 1e-6)
        self.assertIn("bounce[2].on_zeno", self.simrun(self.save(scenario), "--events", "-", "-q").stdout)
        events[0]["on_zeno"] = {"v[i]": 0, "g[i]": 1, "at[i]": 0}
        self.assertIn("even after its on_zeno", self.error_of(scenario, 3))

    def test_a_run_with_no_stop_time(self):
        events = ranged(low={"when": "x[i] < 0.5", "stop": True})
        scenario = changed(scenario_of(0, each(x=1), each(x="-(1 + i)*x[i]"), {"N": 4}, events=events), time={})
        self.assertAlmostEqual(self.results(scenario)["final.t"], math.log(2) / 4, places=8)
        events[0]["when"] = "x[i] < -1"
        self.assertIn("give time.stop", self.error_of(changed(scenario, parameters={"N": 1}), 3))

    def test_a_part_of_an_array_is_nonnegative(self):
        for method, tolerance in (("auto", 1e-8), ({"method": "rk4", "step": 0.02}, 1e-4)):
            results = self.results(scenario_of(2, each(x=1, y=0), each(x=-1, y="x[N-1-i]"), {"N": 8}, method,
                                               nonnegative=["x[1..3]", "x[6]"]))
            for i in range(8):
                is_bounded = i in (1, 2, 3, 6)
                self.assert_close(results, {f"final.x[{i}]": is_bounded - 1, f"final.y[{7 - i}]": is_bounded / 2},
                                  tolerance)


class ByElement(LoopTest):
    def test_delays(self):
        """y' = -y(t - d) from 1 is 1 - t + (t - d)^2/2, for t from d to 2d."""
        results = self.results(scenario_of(1, each(y=1), each(y="-delay(y[i], 0.5 + i/20)"), {"N": 9}))
        self.assert_close(results, {f"final.y[{i}]": (0.5 - i / 20)**2 / 2 for i in range(9)}, 1e-8)
        lags = [[0.1 * abs(i - j) for j in range(18)] for i in range(18)]
        for rate, events in [("1 + sum(j=0..N-1, sin(delay(x[j], lags[i][j]) - x[i]))/N", []),
                             ("-delay(x[mod(i + 1, N)]*cos(t), lags[0][i])",
                              ranged(kick={"at": "i/9", "set": {"x[i]": "x[i] + 1"}}))]:
            with self.subTest(rate):
                self.as_unrolled(scenario_of(1, each(x="sin(i)"), each(x=rate), {"N": 18, "lags": lags}, TIGHT,
                                             events=events), 1e-7)

    def test_lags(self):
        lags = [3, 0, 1, 7, 2]
        rows = [[math.sin(i) for i in range(5)]]
        for n in range(12):
            rows.append([rows[n][i] / 2 + math.cos(rows[max(n - lags[i], 0)][(i + 1) % 5]) for i in range(5)])
        update = each(x="x[i]/2 + cos(x[mod(i + 1, N)][n - d[i]])")
        results = self.as_unrolled(recurrence_of(12, each(x="sin(i)"), update, parameters={"N": 5, "d": lags}), 0)
        self.assert_close(results, {f"final.x[{i}]": rows[-1][i] for i in range(5)}, 1e-13)

    def test_sums_whose_lengths_differ(self):
        size, draw = 40, random.Random(1)
        x = [math.cos(i) for i in range(size)]
        starts = [0, 2]
        while len(starts) <= size:
            starts.append(starts[-1] + draw.randint(0, 20))
        sources = [draw.randrange(size) for _ in range(starts[-1])]
        for text, expected in [
                ("sum(j=0..i, x[j])", lambda i: sum(x[:i + 1])),
                ("sum(j=1..i-1, x[j]*x[i-j])", lambda i: sum(x[j] * x[i - j] for j in range(1, i))),
                ("sum(j=max(0, i - 2)..min(N - 1, i + 3), j*x[j])",
                 lambda i: sum(j * x[j] for j in range(max(0, i - 2), min(size, i + 4)))),
                ("sum(j=i..N-1, sum(k=0..j, x[k]))", lambda i: sum(sum(x[:j + 1]) for j in range(i, size))),
                ("sum(k=starts[i]..starts[i+1]-1, x[sources[k]])",
                 lambda i: sum(x[j] for j in sources[starts[i]:starts[i + 1]]))]:
            with self.subTest(text):
                results = self.results(recurrence_of(1, each(x="cos(i)"), each(x=text),
                                                     parameters={"N": size, "starts": starts, "sources": sources}))
                self.assert_close(results, {f"final.x[{i}]": expected(i) for i in range(size)}, 1e-12)


class Derivatives(LoopTest):
    def check(self, scenario, of, to, expected=None, tolerance=2e-6):
        """Against the unrolled form, unless the values are given."""
        if expected is None:
            unrolled = changed(with_ranges(scenario, "unrolled"), study={"sensitivity": {"of": of, "to": to}})
            results = self.results(unrolled)
            expected = {f"d({name})/d({path})": results[f"d({name})/d({path})"] for name in of for path in to}
        for method in ("forward", "adjoint"):
            self.assert_close(self.slopes(scenario, of, to, method), expected, tolerance)

    def test_the_times_of_spikes(self):
        """The period is log(I/(I - top)), and v is I(1 - exp(-s)) a time s after a spike."""
        events = ranged(spike={"when": "v[i] > top", "set": {"v[i]": 0}})
        scenario = scenario_of(2, each(v=0), each(v="a + i/N - v[i]"), {"N": 4, "a": 1.5, "top": 1}, events=events,
                               measure={"peak": {"max": "v[2]"}})
        since = 2 - 2 * math.log(2)
        self.check(scenario, ["spike[2].last", "final.v[2]", "peak"], ["a", "top"], {
            "d(spike[2].last)/d(a)": -1, "d(spike[2].last)/d(top)": 2, "d(peak)/d(a)": 0, "d(peak)/d(top)": 1,
            "d(final.v[2])/d(a)": 1 + math.exp(-since), "d(final.v[2])/d(top)": -4 * math.exp(-since)})

    def test_switches_and_bounds(self):
        """x reaches 0 at a/k, so its area is a^2/2k. y falls at 2 to k/4, and then at 1."""
        scenario = scenario_of(2, each(x="a", y="a"), each(x="-k", y="if(y[i] > k/4, -2, -1)"),
                               {"N": 3, "a": 1.5, "k": 2}, nonnegative=["x"], measure={"area": {"integral": "x[1]"}})
        self.check(scenario, ["final.x[1]", "area", "final.y[1]"], ["a", "k"], {
            "d(final.x[1])/d(a)": 0, "d(area)/d(a)": 0.75, "d(area)/d(k)": -9 / 32, "d(final.y[1])/d(a)": 0.5,
            "d(final.y[1])/d(k)": 0.125})

    def test_generated_models_match_the_unrolled_form(self):
        couplings = ["g[i]", "b*(v[mod(i + 1, N)] - v[i])/3", "a*sum(k=0..N-1, v[k] + g[k])/N/9", "0.3*u",
                     "if(t < last[i] + b/7, -1, 0)", "0.2*abs(v[i] - b)", "0.1*floor(2*a*v[i] + 0.1)",
                     "max(g[i], c[i])"]
        others = ranged(
            kick={"when": "v[mod(i - 1, N)] > 0.9*b", "after": "b/9 + v[i]^2/5", "set": {"g[i]": "g[i] + a/5"}},
            tick={"every": "b + i/17", "offset": "c[i]", "set": [{"g[i]": "g[i] + t/9"}, {"v[i]": "v[i] - g[i]/9"}]},
            dose={"at": "a", "set": {"g[i]": "c[i]"}}, end={"when": "t > 1.5*a and v[i] > 0.95", "stop": True})
        measure = {"area": {"integral": "v[1]^2"}, "mean": {"mean": "g[2] + v[2]", "from": 0.1},
                   "size": {"rms": "v[0]"}, "then": {"value": "v[3]", "at": 1.23}}
        for seed in range(6):
            draw = random.Random(seed)
            size = 17 if seed == 5 else 4
            spike = ranged(spike={"when": "v[i] > 1 + b*sin(3*t)/9", "set": {"v[i]": "a*g[i]/9", "last[i]": "t"}})
            rate = "1.7 + i/N - v[i] + " + " + ".join(draw.sample(couplings, 3) + [couplings[2]] * (seed == 5))
            scenario = scenario_of(
                2.2, each(v="0.03*i*a", g=0, last=-1), each(v=rate, g="-3*g[i]"),
                {"N": size, "a": 1.13, "b": 0.71, "c": [0.05 + i / 31 for i in range(size)]}, TIGHT,
                inputs={"u": {"points": [[0, 0], [1.1, 1], [1.6, -1]], "interpolate": "hold"}},
                events=spike + draw.sample(others, 2), measure=measure)
            with self.subTest(seed=seed):
                self.check(scenario, ["final.v[1]", "spike[0].first", "spike[2].last", *measure], ["a", "b", "c[2]"])

    def test_lags(self):
        """With a lag of 2, x[n+1] = a*x[n-2] is b*a^3 after 7 to 9 steps."""
        self.check(recurrence_of(8, each(x="b"), each(x="a*x[i][n-2]"), parameters={"N": 3, "a": 2, "b": 5}),
                   ["final.x[1]"], ["a", "b"], {"d(final.x[1])/d(a)": 60, "d(final.x[1])/d(b)": 8}, 1e-14)
        self.check(recurrence_of(11, each(x="b*sin(i)"),
                                 each(x="a*sin(x[mod(i + 1, N)][n-3]) + x[i][n-1]*x[i][n-i]/2 + abs(x[i] - b)/3"),
                                 parameters={"N": 5, "a": 0.8, "b": 0.5}, define={"old": "x[2][n-2]"}),
                   ["final.x[1]", "final.old"], ["a", "b"], tolerance=1e-12)

    def test_a_slide_is_left_to_differences(self):
        scenario = scenario_of(2, each(x=0, v=1), each(x="v[i]", v="a - sign(v[i])"), {"N": 2, "a": 0.3},
                               study={"sensitivity": {"of": ["final.x[1]"], "to": ["a"]}})
        summary = self.summary(self.save(scenario))
        self.assertIn("slide", summary["notes"][0])
        self.assertAlmostEqual(summary["results"]["d(final.x[1])/d(a)"], 0.5 / 0.49, places=5)


if __name__ == "__main__":
    unittest.main()
