"""Recurrences, noise, events, switches, delays and derivatives as loops: against the unrolled form, and against closed
forms and the same models worked out here."""
import csv
import heapq
import math
import random
import unittest

from harness import CommandTest, changed

INTERPRETED = {"SIMRUN_INTERPRET": "1"}


def scenario_of(stop, states, derivatives, parameters=None, integrator="auto", **model):
    keys = {key: model.pop(key) for key in ("output", "measure", "study", "seed") if key in model}
    return {"parameters": parameters or {}, "integrator": integrator, "time": {"stop": stop}, **keys,
            "model": {"type": "equations", "ranges": "loops", "states": states, "derivatives": derivatives, **model}}


def recurrence_of(steps, states, update, **model):
    keys = {key: model.pop(key) for key in ("parameters", "output", "measure", "study", "seed") if key in model}
    return {**keys, "model": {"type": "recurrence", "ranges": "loops", "states": states, "update": update,
                              "steps": steps, **model}}


def with_ranges(scenario, ranges):
    return changed(scenario, model=changed(scenario["model"], ranges=ranges))


class LoopTest(CommandTest):
    def results(self, scenario, *arguments, **options):
        return self.summary(self.save(scenario), *arguments, **options)["results"]

    def assert_close(self, found, expected, tolerance):
        for name, value in expected.items():
            if value is None:
                self.assertIsNone(found[name], name)
            else:
                self.assertAlmostEqual(found[name], value, delta=tolerance * (1 + abs(value)), msg=name)

    def as_unrolled(self, scenario, tolerance):
        """The results, once they are found to be those of the unrolled form, and of the interpreter."""
        results, unrolled = self.results(scenario), self.results(with_ranges(scenario, "unrolled"))
        self.assertEqual(list(results), list(unrolled))
        self.assert_close(results, unrolled, tolerance)
        self.assertEqual(self.results(scenario, env=INTERPRETED), results)
        return results

    def assert_same_on_threads(self, scenario):
        name = self.save(scenario)
        self.assertEqual(self.simrun(name, "--threads", "1").stdout, self.simrun(name, "--threads", "2").stdout)

    def slopes(self, scenario, of, to, method):
        study = {"sensitivity": {"of": of, "to": to, "method": method}}
        summary = self.summary(self.save(changed(scenario, study=study)))
        self.assertEqual(summary["notes"], [f"the derivatives are exact, by the {method} method"])
        return {name: value for name, value in summary["results"].items()
                if name.startswith("d(") and not name.endswith("relative")}

    def error_of(self, scenario, code):
        return self.simrun(self.save(scenario), code=code).stderr


class Recurrences(LoopTest):
    def test_generated_updates_give_the_bytes_of_the_unrolled_form(self):
        leaves = ["x[i]", "y[mod(i + 1, N)]", "x[i][n-1]", "y[mod(3*i, N)][n-3]", "d[mod(i - 1, N)]", "d[i][n-2]", "w",
                  "w[n-1]", "if(i > 1, x[i-2][n-12], 0.1)", "n/7", "u", "u[n-2]", "normal(0, 0.3)", "uniform(0, i)",
                  "bernoulli(0.4)", "sum(j=0..2, y[j][n-1])"]
        forms = ["({} + {})", "({} - {})", "{}*{}", "max({}, {})", "if({} > 0.2, {}, 0.3)", "({}/(2 + abs({})))"]
        for seed in range(10):
            draw = random.Random(seed)

            def term(depth):
                return draw.choice(forms).format(term(depth - 1), term(depth - 1)) if depth else draw.choice(leaves)

            scenario = recurrence_of(
                15, {"x[i=0..N-1]": "sin(i)", "y[i=0..N-1]": "cos(i)", "w": 1},
                {"x[i=0..N-1]": f"sin({term(3)})", "y[i=0..N-1]": f"tanh({term(2)})", "w": "w/2 + uniform(0, x[1]^2)"},
                define={"d[i=0..N-1]": "x[i]*y[i][n-1] + normal(0, 1)", "e": "w[n-2] + n"},
                inputs={"u": {"points": [[0, 0], [9, 2]]}}, parameters={"N": draw.randint(4, 13)}, seed=seed,
                output={"columns": ["x", "y", "w", "d", "e"]}, measure={"top": {"max": "x[2][n-4] + e[n-1]"}})
            with self.subTest(seed=seed):
                unrolled = self.simrun(self.save(with_ranges(scenario, "unrolled"))).stdout
                self.assertEqual(self.simrun(self.save(scenario)).stdout, unrolled)
                self.as_unrolled(scenario, 0)

    def test_a_wave_travels_one_cell_a_step(self):
        scenario = recurrence_of(40, {"u[i=0..N-1]": "sin(2*pi*i/100)"}, {
            "u[i=0..N-1]": "if(n == 0, u[mod(i - 1, N)], u[mod(i - 1, N)] + u[mod(i + 1, N)] - u[i][n-1])"},
            parameters={"N": 50000}, ranges="auto", output={"columns": ["u[7]"], "results": ["u[7]"]})
        self.assertAlmostEqual(self.results(scenario)["final.u[7]"], math.sin(2 * math.pi * -0.33), places=11)

    def test_draws_do_not_depend_on_threads(self):
        self.assert_same_on_threads(recurrence_of(2, {"x[i=1..40000]": 0}, {"x[i=1..40000]": "x[i] + normal(0, 1)"},
                                                  output={"columns": ["x[1]", "x[39999]"], "results": []}))

    def test_a_failure_names_the_element(self):
        scenario = recurrence_of(9, {"x[i=1..9]": "i"}, {"x[i=1..9]": "1/(x[i] - 4)"})
        self.assertIn("the update of x[4]", self.error_of(scenario, 3))


class Noise(LoopTest):
    def test_a_seed_keeps_its_draws(self):
        own = {"x[i=1..9][j=0..1]": "0.3*x[i][j] + j*sin(t)", "r[i=1..9]": "sqrt(r[i])", "b[i=2..9]": 1}
        shared = {"x[i=1..9][j=0..1]": {"w": "i/9", "v": "r[i]"}, "r[i=1..9]": "r[i]*x[i][0]/9"}
        for method, noise in (("euler_maruyama", own), ("milstein", own), ("euler_maruyama", shared)):
            with self.subTest(method):
                self.as_unrolled(scenario_of(
                    1, {"x[i=1..9][j=0..1]": 1, "r[i=1..9]": "0.01*i", "b[i=1..9]": 0.1},
                    {"x[i=1..9][j=0..1]": "x[10-i][1-j] - 2*x[i][j]", "r[i=1..9]": "0.1 - r[i]", "b[i=1..9]": "-1"},
                    integrator={"method": method, "step": 0.01}, noise=noise, nonnegative=["r", "b[1..9]"], seed=5),
                    1e-9)

    def test_noisy_neurons_and_a_single_event(self):
        ranged = [{"name": "spike[j=0..9]", "when": "v[j] > 1", "set": {"v[j]": "uniform(0, 0.2)"}},
                  {"name": "pass[j=0..8]", "when": "v[j] > 1", "after": 0.025, "set": {"v[j+1]": "v[j+1] + 0.3"}}]
        for events in (ranged, [{"name": "spike", "when": "v[3] > 1", "set": {"v[3]": 0}}]):
            results = self.as_unrolled(scenario_of(
                4, {"v[j=0..9]": 0}, {"v[j=0..9]": "1.2 - v[j]"}, integrator={"method": "euler_maruyama", "step": 0.01},
                noise={"v[j=0..9]": 0.4}, events=events), 1e-10)
            self.assertGreater(results["spike.count"], 0)

    def test_the_variance_of_many_walks(self):
        scenario = scenario_of(2, {"x[i=1..20000]": 0}, {}, integrator={"method": "euler_maruyama", "step": 0.5},
                               noise={"x[i=1..20000]": 3}, ranges="auto",
                               output={"columns": ["x[1]"], "results": ["m"]},
                               measure={"m": {"value": "sum(i=1..4000, x[5*i]^2)/4000", "at": 2}})
        self.assertAlmostEqual(self.results(scenario)["m"], 18, delta=4 * 18 * math.sqrt(2 / 4000))
        self.assert_same_on_threads(scenario)

    def test_the_moments_of_an_ornstein_uhlenbeck_field(self):
        """On a ring, Euler-Maruyama multiplies Fourier mode k by g = 1 - h*rate[k], and adds the variance h*sigma^2."""
        size, step, count, sigma = 6000, 0.05, 40, 0.7
        factors = [1 - step * (0.5 + 4 * math.sin(math.pi * k / size)**2) for k in range(size)]
        spectrum = [step * sigma**2 * (1 - g**(2 * count)) / (1 - g**2) for g in factors]
        results = self.results(scenario_of(
            step * count, {"x[i=0..N-1]": 3}, {"x[i=0..N-1]": "x[mod(i - 1, N)] - 2.5*x[i] + x[mod(i + 1, N)]"},
            {"N": size}, {"method": "euler_maruyama", "step": step}, noise={"x[i=0..N-1]": sigma}, ranges="auto",
            output={"columns": ["x[0]"], "results": ["x"]}))
        values = [results[f"final.x[{i}]"] - 3 * factors[0]**count for i in range(size)]
        self.assertAlmostEqual(sum(values) / size, 0, delta=4 * math.sqrt(spectrum[0] / size))
        error = math.sqrt(2 * sum(power**2 for power in spectrum)) / size
        for lag in (0, 1, 2, 50):
            covariance = sum(power * math.cos(2 * math.pi * k * lag / size) for k, power in enumerate(spectrum)) / size
            self.assertAlmostEqual(sum(x * values[i - lag] for i, x in enumerate(values)) / size, covariance,
                                   delta=4 * error)

    def test_states_stop_at_zero_and_leave_it(self):
        """x falls to 0, and rises as (t - 2)^2/2 once its derivative turns."""
        scenario = scenario_of(3, {"x[i=0..9]": "i/10", "y[i=0..9]": 0}, {"x[i=0..9]": "t - 2", "y[i=0..9]": "x[9-i]"},
                               nonnegative=["x"], measure={"low": {"min": "x[4]"}})
        results = self.as_unrolled(scenario, 1e-7)
        self.assert_close(results, {"final.x[0]": 0.5, "final.x[7]": 0.5}, 1e-7)
        self.assertEqual(results["low"], 0)


def simulated_network(drives, synapses, stop):
    """Spike times of leaky neurons v' = I - v, event by event. A synapse is (target, weight, delay)."""
    state = [(0.0, 0.0)] * len(drives)
    spikes, arrivals = [[] for _ in drives], []
    while True:
        first, j = min((since + math.log((drive - v) / (drive - 1)), j)
                       for j, (drive, (since, v)) in enumerate(zip(drives, state)))
        if arrivals and arrivals[0][0] < min(first, stop):
            first, j, weight = heapq.heappop(arrivals)
            state[j] = (first, drives[j] + (state[j][1] - drives[j]) * math.exp(state[j][0] - first) + weight)
            if state[j][1] <= 1:
                continue
        if first > stop:
            return spikes
        spikes[j].append(first)
        state[j] = (first, 0.0)
        for target, weight, delay in synapses[j]:
            heapq.heappush(arrivals, (first + delay, target, weight))


class Events(LoopTest):
    NEURONS = scenario_of(3, {"v[j=0..N-1]": 0}, {"v[j=0..N-1]": "1.5 + j/N - v[j]"}, {"N": 6},
                          events=[{"name": "spike[j=0..N-1]", "when": "v[j] > 1", "set": {"v[j]": 0}}])

    def test_many_neurons_fire_with_their_periods(self):
        count = 3000
        scenario = changed(with_ranges(self.NEURONS, "auto"), parameters={"N": count}, time={"stop": 1.5},
                           output={"columns": ["v[5]"], "every": 0.5, "results": ["spike.count", "spike[2999]"]})
        periods = [math.log((1.5 + j / count) / (0.5 + j / count)) for j in range(count)]
        summary = self.summary(self.save(scenario))
        self.assert_close(summary["results"], {"spike.count": sum(1.5 // period for period in periods),
                                               "spike[2999].last": 2 * periods[-1]}, 1e-7)
        self.assertLess(summary["stats"]["evaluations"], 500)

    def test_generated_networks(self):
        for seed, method in enumerate(("auto", "dopri5", "bdf", "radau5", {"method": "rk4", "step": 0.01})):
            draw, count = random.Random(seed), 12
            drives = [draw.uniform(1.2, 2) for _ in range(count)]
            synapses = [[(target, draw.uniform(-0.3, 0.3), 0.05 + 0.01 * math.sqrt(j))
                         for target in draw.sample(range(count), 3)] for j in range(count)]
            parameters = {"N": count, "I": drives, "post": [[each[0] for each in own] for own in synapses],
                          "W": [[each[1] for each in own] for own in synapses]}
            events = [{"name": "spike[j=0..N-1]", "when": "v[j] > 1", "set": {"v[j]": 0}},
                      {"name": "synapse[j=0..N-1][k=0..2]", "when": "v[j] > 1", "after": "0.05 + 0.01*sqrt(j)",
                       "set": {"v[post[j][k]]": "v[post[j][k]] + W[j][k]"}}]
            with self.subTest(method):
                results = self.results(scenario_of(4, {"v[j=0..N-1]": 0}, {"v[j=0..N-1]": "I[j] - v[j]"}, parameters,
                                                   method, events=events))
                for j, times in enumerate(simulated_network(drives, synapses, 4)):
                    self.assert_close(results, {f"spike[{j}].count": len(times),
                                                f"spike[{j}].last": max(times, default=None)}, 2e-6)

    def test_generated_models_match_the_unrolled_form(self):
        couplings = ["0", "g[j]", "0.2*(v[mod(j + 1, N)] - v[j])", "0.3*sin(w)", "0.1*sum(k=0..N-1, v[k])/N", "0.3*u",
                     "if(t < last[j] + 0.1, -1, 0)", "0.2*abs(v[j] - 0.5)", "0.1*floor(3*v[j])"]
        triggers = [{"when": "v[j] > 1"}, {"when": "v[j] >= 1 + 0.1*sin(3*t)"}, {"crosses": "v[j]^2 - 1"},
                    {"when": "v[j] > 1 and t > 0.9"}, {"when": "v[j] > 1 + u/9 or g[j] > 1"}]
        others = [{"name": "kick[j=1..N-1]", "when": "v[j-1] > 0.9", "set": {"g[j]": "g[j] + 0.2"}},
                  {"name": "all[j=0..1]", "when": "v[j] > 0.8", "after": 0.07, "set": {"g[k=0..N-1]": "g[k] + k*j/50"}},
                  {"name": "tick", "every": 0.7, "offset": 0.1, "set": [{"w": "w + 1"}, {"g[0]": "w/9"}]},
                  {"name": "dose[j=0..N-1]", "at": "j/7", "set": {"g[j]": "normal(0.2, 0.1)"}},
                  {"name": "seen[j=0..N-1]", "crosses": "v[j] - 0.4 - g[j]/9"},
                  {"name": "end", "when": "t > 2 and v[2] > 0.95", "stop": True}]
        for seed in range(12):
            draw = random.Random(seed)
            spike = {"name": "spike[j=0..N-1]", **draw.choice(triggers), "set": {"v[j]": "0.1*g[j]", "last[j]": "t"}}
            scenario = scenario_of(
                2.5, {"v[j=0..N-1]": "0.03*j", "g[j=0..N-1]": 0, "last[j=0..N-1]": -1, "w": 0},
                {"v[j=0..N-1]": "1.7 + j/N - v[j] + " + " + ".join(draw.sample(couplings, 2)),
                 "g[j=0..N-1]": "-9*g[j]", "w": 2}, {"N": draw.choice([5, 17])}, {"method": "auto", "rtol": 1e-10},
                inputs={"u": {"points": [[0, 0], [1.1, 1], [1.6, -1]], "interpolate": draw.choice(["hold", "linear"])}},
                events=[spike, *draw.sample(others, 3)],
                measure={"area": {"integral": "v[1]"}, "top": {"max": "g[1]"}, "then": {"value": "v[3]", "at": 1.23}})
            with self.subTest(seed=seed):
                self.as_unrolled(scenario, 1e-7)

    def test_stiff_neurons_that_start_from_zero(self):
        model = changed(self.NEURONS["model"], states={"v[j=0..N-1]": 0, "f[j=0..N-1]": 0},
                        derivatives={"v[j=0..N-1]": "1.5 + j/N - f[j]", "f[j=0..N-1]": "1e6*(v[j] - f[j])"})
        self.as_unrolled(changed(self.NEURONS, model=model), 1e-6)

    def test_a_cascade_and_the_ends_of_the_run(self):
        sand = {f"h[i{a}][j{b}]": f"h[i{a}][j{b}] + {change}"
                for a, b, change in (("", "", -4), ("-1", "", 1), ("+1", "", 1), ("", "-1", 1), ("", "+1", 1))}
        self.as_unrolled(scenario_of(9.5, {"h[i=0..4][j=0..4]": 2}, {"h[i=0..4][j=0..4]": 0}, events=[
            {"name": "drop", "every": 1, "set": {"h[2][2]": "h[2][2] + 1"}},
            {"name": "topple[i=1..3][j=1..3]", "when": "h[i][j] >= 4", "set": sand}]), 0)
        triggers = [{"when": "v[j] > 0"}, {"when": "v[j] >= 0"}, {"when": "v[j] == -0.5"}, {"crosses": "v[j]"},
                    {"when": "v[j] > 2", "at_start": True, "set": {"v[j]": "v[j] + 0.5"}}, {"when": "t >= j/9"},
                    {"when": "t > 1"}, {"at": 1, "set": {"v[j]": 7}}]
        events = [{"name": f"e{k}[j=0..9]", **trigger} for k, trigger in enumerate(triggers)]
        self.as_unrolled(scenario_of(1, {"v[j=0..9]": "j - 5"}, {"v[j=0..9]": 1}, events=events), 1e-12)

    def test_an_excursion_within_one_step_is_found(self):
        """x = 2t - t^2 is above 1 - e for a time of 2 sqrt(e), and the method is exact on it."""
        events = [{"name": "peak[i=1..8]", "when": "x[i] > 1 - 10^-i", "set": {"n[i]": "n[i] + 1"}}]
        results = self.results(scenario_of(2, {"x[i=1..8]": 0, "n[i=1..8]": 0}, {"x[i=1..8]": "2 - 2*t"},
                                           integrator={"method": "rk4", "step": 2}, events=events))
        self.assert_close(results, {f"peak[{i}].first": 1 - 10**(-i / 2) for i in range(1, 9)}, 1e-10)

    def test_output_does_not_steer(self):
        scenario = changed(self.NEURONS, measure={"area": {"integral": "v[2]", "from": 1}})
        few = self.results(changed(scenario, output={"columns": ["v[0]"], "at": [0.3], "results": ["area", "v[4]"]}))
        self.assertEqual(few, {name: value for name, value in self.results(scenario).items() if name in few})

    def test_the_table_and_the_logs(self):
        log = ("--events", "-")
        for output, arguments in (({"every": 0.25}, ()), ({}, log), ({"log": "changes"}, log)):
            tables = [list(csv.reader(self.simrun(self.save(changed(with_ranges(self.NEURONS, ranges), output=output)),
                                                  *arguments, "-q").stdout.splitlines()))
                      for ranges in ("loops", "unrolled")]
            self.assertGreater(len(tables[0]), 10)
            for row, other in zip(*tables, strict=True):
                for cell, expected in zip(row, other, strict=True):
                    if cell != expected:
                        self.assertAlmostEqual(float(cell), float(expected), places=6)

    def test_balls_bounce_until_one_piles_up(self):
        for restitution, limit in ((0.5, 3 * math.sqrt(2)), (0, math.sqrt(2))):
            events = [{"name": "bounce[i=1..3]", "when": "y[i] < 1", "set": {"v[i]": f"-{restitution}*v[i]"}}]
            summary = self.summary(self.save(scenario_of(9, {"y[i=1..3]": "1 + i", "v[i=1..3]": 0},
                                                         {"y[i=1..3]": "v[i]", "v[i=1..3]": -1}, events=events)))
            self.assertEqual(summary["stop_reason"], "zeno")
            self.assertAlmostEqual(summary["results"]["final.t"], limit, places=5)

    def test_bad_events(self):
        for event, code, message in [
                ({"when": "v[j] > 1", "set": {"v[j+1]": 0}}, 2, "there is no v[6]"),
                ({"when": "v[j]"}, 2, "expected a condition"),
                ({"when": "v[j] > 1", "priority": "sqrt(v[j] - 9)", "after": "1 - t"}, 3, "priority of the event"),
                ({"every": "j"}, 3, "'e[0]' has a period of 0"),
                ({"when": "v[j] > 1", "set": {"v[j]": "1/(j - 5)"}}, 3, "'e[5]' sets v[5]"),
                ({"when": "v[j] > 1", "set": {"v[j]": 0, "v[5]": 0}}, 3, "twice")]:
            model = changed(self.NEURONS["model"], events=[{"name": "e[j=0..5]", **event}])
            self.assertIn(message, self.error_of(changed(self.NEURONS, model=model), code))


class Switches(LoopTest):
    def test_closed_forms(self):
        for rate, expected in [("if(x[i] > 0.5, -2, -1)", lambda x: -0.5 + (x - 0.5) / 2),
                               ("-sign(x[i])*3", lambda x: 0),
                               ("if(x[i] >= 0.5, -2, 0)", lambda x: 0.5),
                               ("-1 - floor(x[i])", lambda x: (x - 1) / 2),
                               ("-max(x[i], 1)", lambda x: math.log(x))]:
            with self.subTest(rate):
                results = self.results(scenario_of(1, {"x[i=1..9]": "1 + i/10"}, {"x[i=1..9]": rate}))
                self.assert_close(results, {f"final.x[{i}]": expected(1 + i / 10) for i in range(1, 10)}, 1e-8)

    def test_a_state_at_rest_on_a_bound_is_read_there(self):
        results = self.results(scenario_of(2, {"x[i=1..4]": "i/5", "y[i=1..4]": 0, "z[i=1..4]": 0}, {
            "x[i=1..4]": "if(x[i] < 1, 1, 0)", "y[i=1..4]": "if(x[5-i] > 1, 1, 0)",
            "z[i=1..4]": "if(x[5-i] >= 1, 1, 0)"}))
        self.assert_close(results, {"final.y[1]": 0, "final.z[1]": 1.8}, 1e-9)

    def test_coupled_switches_and_corners(self):
        for rate in ("if(i > 0, sign(x[i-1]), 1) - x[i]", "sum(j=0..19, if(x[j] > 0.2, 1, 0))/20 - x[i] + cos(i)",
                     "max(0, x[mod(i + 1, 20)]) - abs(x[i]) + min(x[mod(i - 1, 20)], 0.3)"):
            with self.subTest(rate):
                self.as_unrolled(scenario_of(2, {"x[i=0..19]": "sin(i + 1)"}, {"x[i=0..19]": rate}), 2e-6)


class Delays(LoopTest):
    def test_the_method_of_steps(self):
        for method in ("auto", "dopri5", "bdf", "radau5", {"method": "rk4", "step": 0.125}):
            with self.subTest(method):
                results = self.results(scenario_of(3, {"y[i=1..9]": "i"}, {"y[i=1..9]": "-delay(y[i], 1)"}, {}, method))
                self.assertAlmostEqual(results["final.y[6]"], -1, places=6)

    def test_generated_models_match_the_unrolled_form(self):
        terms = ["delay(x[mod(i + 1, N)], 0.7)", "delay(sin(x[i] + t), 0.31)", "delay(d[i], 0.2)", "delay(h, 0.4)",
                 "delay(sum(j=0..N-1, x[j])/N, 0.5)", "delay(x[mod(5*i, N)], 1)"]
        events = [[], [{"name": "e", "at": [0, 0.9], "set": {"h": "h + 1", "x[2]": 2}}],
                  [{"name": "e[i=0..2]", "when": "x[i] < 0.3", "set": {"x[i]": 0.9, "h": "h + 0.1"}}]]
        for seed in range(6):
            scenario = scenario_of(
                2, {"x[i=0..N-1]": "1 + sin(i)/2", "h": 0},
                {"x[i=0..N-1]": "-x[i] - " + " + 0.3*".join(random.Random(seed).sample(terms, 2)), "h": 0}, {"N": 18},
                {"method": "rk4", "step": 0.01} if seed == 4 else {"method": "auto", "rtol": 1e-10},
                define={"d[i=0..N-1]": "x[i]*delay(x[i], 0.25)"}, events=events[seed % 3],
                measure={"past": {"value": "delay(x[1], 0.6)", "at": 1.7}})
            with self.subTest(seed=seed):
                self.as_unrolled(scenario, 1e-7)


class WholeArrays(LoopTest):
    def test_a_large_range_of_parameters_is_its_formula(self):
        parameters = {"N": 3e6, "k[i=1..N]": "rate*(1 + i/N) + extra[i]", "extra[1..N]": "30 per min",
                      "rate": "1 per s", "next[i=1..N]": "N + 1 - i", "last": "k[N]", "unused[i=1..N]": "i"}
        scenario = scenario_of(0.5, {"x[i=1..N]": 1}, {"x[i=1..N]": "-k[next[i]]*x[i]"}, parameters,
                               {"method": "euler", "step": 0.5}, output={"columns": ["x[1]"], "results": ["x[1]", "m"]},
                               measure={"m": {"formula": "last + k[N/2]"}})
        self.assert_close(self.results(scenario, "--set", "rate=2 per s"), {"final.x[1]": -1.25, "m": 8}, 1e-14)
        wrong = changed(scenario, parameters=changed(parameters, **{"next[i=1..N]": "1/(N - i)"}))
        self.assertIn("next[3000000] must be a finite number", self.error_of(wrong, 2))

    def test_such_a_range_in_a_small_model(self):
        scenario = scenario_of(1, {"x": 0}, {"x": "c[floor(2*t)] + sum(i=0..3, c[i])"}, {"c[i=0..20000]": "i^2"},
                               ranges="auto")
        self.assertAlmostEqual(self.results(scenario)["final.x"], 14.5, places=9)

    def test_measures_of_totals(self):
        """A ring of waves: the mean is cos(t), and the variance is sin(t)^2/2."""
        define = {"mean": "sum(i=1..N, x[i])/N", "variance": "sum(j=1..N, (x[j] - mean)^2)/N", "sd": "sqrt(variance)"}
        measure = {"area": {"integral": "variance"}, "top": {"max": "sd", "from": 1},
                   "half": {"first_time": "mean < 0.5"}}
        for method in ("auto", "bdf", {"method": "rk4", "step": 0.01}):
            results = self.results(scenario_of(
                2, {"x[i=1..N]": 1}, {"x[i=1..N]": "cos(t)*sin(2*pi*i/N) - sin(t)"}, {"N": 2000}, method, define=define,
                measure=measure, output={"columns": ["mean"], "results": [*measure, "mean"]}))
            self.assert_close(results, {"area": 0.5 - math.sin(4) / 8, "top": math.sqrt(0.5), "half": math.pi / 3,
                                        "final.mean": math.cos(2)}, 2e-7)

    def test_a_count_in_a_recurrence(self):
        scenario = recurrence_of(3, {"x[i=1..3e6]": "i"}, {"x[i=1..3e6]": "x[i]/2"},
                                 define={"low": "sum(i=1..3e6, if(x[i] <= 5, 1, 0))"},
                                 output={"columns": ["low"], "results": []})
        self.assertEqual(self.simrun(self.save(scenario)).stdout, "n,low\n0,5\n1,10\n2,20\n3,40\n")


class Derivatives(LoopTest):
    def compare(self, scenario, of, to, tolerance):
        expected = self.slopes(with_ranges(scenario, "unrolled"), of, to, "forward")
        for method in ("forward", "adjoint"):
            self.assert_close(self.slopes(scenario, of, to, method), expected, tolerance)

    def test_every_way_that_a_parameter_enters(self):
        measure = {"area": {"integral": "x[2]^2*b", "from": 0.2}, "size": {"rms": "d[3]", "to": 0.8},
                   "top": {"max": "x[17]"}, "then": {"value": "x[5]*a", "at": 0.4},
                   "total": {"formula": "sum(i=0..N-1, final.x[i]^2) + a*area"}}
        scenario = scenario_of(
            1, {"x[i=0..N-1]": "sin(a*i) + c[i]", "w": "b"},
            {"x[i=0..N-1]": "d[mod(i + 1, N)] - exp(b*i/N)*x[i] + sum(j=0..N-1, c[j]*x[mod(7*j, N)])/N + u*cos(a*t)*w",
             "w": "-a*w*x[0]"}, {"N": 18, "a": 1.3, "b": 0.7, "c": [i / 20 for i in range(18)]},
            define={"d[i=0..N-1]": "tanh(a*x[i])"}, inputs={"u": {"points": [[0, 1], [0.5, 3]], "interpolate": "hold"}},
            measure=measure)
        self.compare(scenario, ["final.x[3]", *measure], ["a", "b", "c[4]"], 1e-6)

    def test_a_fixed_step_and_a_recurrence_are_differentiated_as_maps(self):
        states, rates = {"x[i=0..9]": "a*i/9"}, {"x[i=0..9]": "b*sin(x[mod(i + 1, 10)]) - x[i]^2/2"}
        for method in ("euler", "heun", "rk4"):
            self.compare(scenario_of(1, states, rates, {"a": 1, "b": 0.5}, {"method": method, "step": 0.25}),
                         ["final.x[3]"], ["a", "b"], 1e-12)
        self.compare(recurrence_of(7, states, rates, parameters={"a": 1, "b": 0.5}, measure={"top": {"max": "x[0]"}}),
                     ["final.x[3]", "top"], ["a", "b"], 1e-12)

    def test_a_stiff_rod(self):
        cells = 2001
        scenario = scenario_of(
            0.1, {"u[i=1..N]": "sin(pi*i/(N + 1))"},
            {"u[i=1..N]": "k*(N + 1)^2*(if(i > 1, u[i-1], 0) - 2*u[i] + if(i < N, u[i+1], 0))"}, {"N": cells, "k": 1},
            ranges="auto", output={"columns": ["u[1]"]})
        rate = 4 * ((cells + 1) * math.sin(math.pi / (2 * cells + 2)))**2
        for method in ("forward", "adjoint"):
            slope, = self.slopes(scenario, ["final.u[1001]"], ["k"], method).values()
            self.assertAlmostEqual(slope, -0.1 * rate * math.exp(-0.1 * rate), places=6)

    def test_a_run_that_is_too_long_to_keep(self):
        """Its steps fill more than 64 MB, so the later ones are taken again from checkpoints."""
        scenario = recurrence_of(2500, {"x[i=1..2000]": 1}, {"x[i=1..2000]": "x[i]*(1 - k*n/1e7)"}, parameters={"k": 1})
        factors = [1 - n / 1e7 for n in range(2500)]
        slope, = self.slopes(scenario, ["final.x[9]"], ["k"], "adjoint").values()
        self.assertAlmostEqual(slope, math.prod(factors) * sum(1 - 1 / factor for factor in factors), places=10)

    def test_a_fit_and_an_optimum(self):
        self.save("t,y\n" + "".join(f"{t},{3 * math.exp(-0.7 * t)}\n" for t in (0, 0.5, 1, 2)), "data.csv")
        scenario = scenario_of(2, {"x[i=1..9]": "a*i"}, {"x[i=1..9]": "-k*x[i]"}, {"a": 1, "k": 1},
                               define={"y": "x[2]"}, measure={"miss": {"formula": "(final.x[1] - 0.25)^2"}})
        fit = {"fit": {"file": "data.csv", "match": {"y": "y"}, "over": {"a": {}, "k": {}}}}
        self.assert_close(self.results(changed(scenario, study=fit)), {"best.a": 1.5, "best.k": 0.7}, 1e-6)
        search = {"optimize": {"minimize": "miss", "over": {"k": {"min": 0.1, "max": 2}}}}
        self.assert_close(self.results(changed(scenario, study=search)), {"best.k": math.log(2)}, 1e-5)

    def test_a_model_with_events_is_unrolled_for_its_derivatives(self):
        scenario = scenario_of(1, {"x[i=1..2000]": 1}, {"x[i=1..2000]": "-k*x[i]"}, {"k": 1}, ranges="auto",
                               events=[{"name": "half", "when": "x[1] < 0.5"}])
        slope, = self.slopes(scenario, ["half.first"], ["k"], "forward").values()
        self.assertAlmostEqual(slope, -math.log(2), places=6)


if __name__ == "__main__":
    unittest.main()
