"""Large ranges as loops, against closed forms and against the same equations worked out here, element by element."""
import itertools
import math
import random
import unittest

from harness import CommandTest, changed


def equations(states, derivatives, stop, parameters=None, ranges="loops", **keys):
    more = {key: keys.pop(key) for key in ("define", "inputs", "events") if key in keys}
    model = {"type": "equations", "ranges": ranges, "states": states, "derivatives": derivatives, **more}
    return {"parameters": parameters or {}, "model": model, "time": {"stop": stop}, **keys}


class RandomStencil:
    """Equations for u and v on one box. Each term is a pair: its text, and the same in Python."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        rank = self.random.choice([1, 1, 2, 2, 3])
        self.names = "ijk"[:rank]
        self.firsts = [self.random.randint(-2, 2) for _ in self.names]
        self.counts = [self.random.randint(1, (70, 19, 7)[rank - 1]) for _ in self.names]
        self.range = "".join(f"[{name}={first}..{first + count - 1}]"
                             for name, first, count in zip(self.names, self.firsts, self.counts))
        self.flux = self.term(1, "uvc")
        self.rates = {name: self.term(3, "uvcf") for name in "uv"}

    def element(self, arrays):
        """A neighbour, with one of the usual ways to deal with the boundary."""
        indices, guards = [], []
        for name, first, count in zip(self.names, self.firsts, self.counts):
            last, moved = first + count - 1, f"{name} + ({self.random.randint(-2, 2)})"
            kind = self.random.randrange(8)
            indices.append([name, name, f"mod({moved}, {count}) + ({first})", f"min(max({moved}, {first}), {last})",
                            moved, f"{first + last} - {name}", str(self.random.randint(first, last)),
                            f"mod(7*{self.random.choice(self.names)}, {count}) + ({first})"][kind])
            guards += [f"{moved} >= {first} and {moved} <= {last}"] if kind == 4 else []
        array = self.random.choice(arrays if "7*" not in "".join(indices) else "uvc")
        text, python = array + "".join(f"[{index}]" for index in indices), f"{array}[{', '.join(indices)},]"
        guard = " and ".join(guards)
        return (f"if({guard}, {text}, 0.5)", f"({python} if {guard} else 0.5)") if guard else (text, python)

    def term(self, depth, arrays):
        if depth == 0:
            plain = self.random.choice(["t", "0.3", "w", f"{self.names[-1]}/9", f"cos({self.names[0]})"])
            return self.element(arrays) if self.random.random() < 0.75 else (plain, plain)
        left, right = self.term(depth - 1, arrays), self.term(depth - 1, arrays)
        form = self.random.choice(["({} + {})", "({} - {})", "({}*{})", "max({}, {})", "(sin({}) + {})",
                                   "({}/(2 + abs({})))", "sum", "if"])
        if form == "sum":
            last, q = self.random.choice([2, 21]), f"q{depth}"
            return (f"sum({q}=0..{last}, sin({q} + {left[0]}))/9",
                    f"sum(sin({q} + {left[1]}) for {q} in range({last + 1}))/9")
        if form == "if":
            condition = self.random.choice([f"mod({self.names[0]}, 2) == 0", f"{self.names[0]} < {self.names[-1]} + 1",
                                            f"abs({self.names[-1]} - 4) < 2.5"])
            return f"if({condition}, {left[0]}, {right[0]})", f"({left[1]} if {condition} else {right[1]})"
        return form.format(left[0], right[0]), form.format(left[1], right[1])

    def start(self, name):
        return f"sin({ord(name)} + " + " + ".join(f"{k + 1}*{index}" for k, index in enumerate(self.names)) + ")"

    def scenario(self):
        return equations({name + self.range: self.start(name) for name in "uv"} | {"w": 1},
                         {name + self.range: rate[0] for name, rate in self.rates.items()} | {"w": "-w"}, 0.2,
                         {"c" + self.range: self.start("c")}, define={"f" + self.range: self.flux[0]},
                         integrator={"method": "midpoint", "step": 0.1})

    def solution(self):
        points = list(itertools.product(*(range(a, a + n) for a, n in zip(self.firsts, self.counts))))
        known = {"sin": math.sin, "cos": math.cos, "mod": lambda a, b: a % b}

        def field(text):
            function = eval(f"lambda {', '.join(self.names)}: {text}", known)
            return {point: function(*point) for point in points}

        def moved(start, at, t, h):
            known.update(at, t=t)
            known["f"] = field(self.flux[1])
            rates = {name: field(rate[1]) for name, rate in self.rates.items()}
            fields = {name: {point: start[name][point] + h * rates[name][point] for point in points} for name in "uv"}
            return fields | {"w": start["w"] - h * at["w"]}

        known["c"] = field(self.start("c"))
        state = {name: field(self.start(name)) for name in "uv"} | {"w": 1}
        for t in (0, 0.1):
            state = moved(state, moved(state, state, t, 0.05), t + 0.05, 0.1)
        return {"final." + name + "".join(f"[{index}]" for index in point): value
                for name in "uv" for point, value in state[name].items()}


def heat(rank, cells, stop, **keys):
    """A grid's lowest mode, with the boundary at 0. Returns the scenario and the amplitude at its end."""
    names = "ijk"[:rank]
    own = "".join(f"[{name}]" for name in names)
    neighbours = [f"if({name} {test}, u{own.replace(name, name + shift)}, 0)"
                  for name in names for test, shift in (("> 1", "-1"), ("< N", "+1"))]
    key = "u" + "".join(f"[{name}=1..N]" for name in names)
    middle = "u" + f"[{(cells + 1) // 2}]" * rank
    scenario = equations({key: "*".join(f"sin(pi*{name}/(N + 1))" for name in names)},
                         {key: f"(N + 1)^2*({' + '.join(neighbours)} - {2 * rank}*u{own})"}, stop, {"N": cells},
                         output={"columns": [middle], "results": ["middle"], "at": [stop]},
                         measure={"middle": {"value": middle, "at": stop}}, **keys)
    rate = 4 * rank * ((cells + 1) * math.sin(math.pi / (2 * cells + 2)))**2
    return scenario, math.exp(-rate * stop)


class Stencils(CommandTest):
    def test_random_stencils(self):
        for seed in range(24):
            stencil = RandomStencil(seed)
            name = self.save(stencil.scenario())
            with self.subTest(seed=seed):
                summary = self.summary(name)
                for result, value in stencil.solution().items():
                    self.assertAlmostEqual(summary["results"][result], value, delta=1e-11 * (1 + abs(value)),
                                           msg=result)
                self.assertEqual(self.summary(name, env={"SIMRUN_INTERPRET": "1"}), summary)

    def test_threads_change_no_byte(self):
        key = "u[i=0..299][j=0..499]"
        rate = "u[mod(i + 1, 300)][j] - u[i][mod(j - 1, 500)]^2 + sum(k=0..499, u[i][k])/500"
        name = self.save(equations({key: "sin(i*j)"}, {key: rate}, 0.2, integrator={"method": "heun", "step": 0.1},
                                   output={"columns": ["u[0..299][7]", "u[150][0..6]"], "results": []}))
        self.assertEqual(len({self.simrun(name, "--threads", count).stdout for count in "123"}), 1)

    def test_a_limited_upwind_step_shifts_a_profile_and_says_what_it_left_out(self):
        slope = "max(0, min(d[i], d[mod(i + 1, N)])) + min(0, max(d[i], d[mod(i + 1, N)]))"
        define = {"d[i=0..N-1]": "u[i] - u[mod(i - 1, N)]", "F[i=0..N-1]": f"u[i] + (1 - C)/2*({slope})"}
        summary = self.summary(self.save(equations(
            {"u[i=0..N-1]": "sin(i/7)"}, {"u[i=0..N-1]": "F[mod(i - 1, N)] - F[i]"}, 5, {"N": 30000, "C": 1}, "auto",
            define=define, integrator={"method": "euler", "step": 1},
            output={"columns": ["u[2]"], "results": ["u[2]"]})))
        self.assertAlmostEqual(summary["results"]["final.u[2]"], math.sin(29997 / 7), places=12)
        self.assertIn("were not located", summary["notes"][0])


class Methods(CommandTest):
    def check(self, rank, cells, stop, tolerance=1e-6, **keys):
        scenario, exact = heat(rank, cells, stop, **keys)
        summary = self.summary(self.save(scenario))
        self.assertAlmostEqual(summary["results"]["middle"], exact, delta=tolerance * exact)
        return summary["stats"]

    def test_each_method_on_a_plate(self):
        for method in ("auto", "dopri5", "bdf", "rodas5p", "radau5"):
            with self.subTest(method):
                self.check(2, 23, 0.02, integrator=method)
        for method, tolerance in (("rk4", 1e-9), ("adams_bashforth", 1e-9), ("backward_euler", 1e-4)):
            with self.subTest(method):
                self.check(2, 23, 0.002, tolerance, integrator={"method": method, "step": 5e-5})

    def test_auto_takes_bdf_for_a_stiff_rod_and_not_for_a_mild_one(self):
        self.assertEqual(list(self.check(1, 2001, 0.1)["methods"]), ["bdf"])
        self.assertEqual(list(self.check(1, 2001, 1e-5)["methods"]), ["dop853"])

    def test_auto_changes_to_bdf_once_stability_limits_the_steps(self):
        stats = self.check(1, 201, 0.08)
        self.assertEqual(list(stats["methods"]), ["bdf", "dop853"])
        self.assertLess(stats["steps"], 400)

    def test_krylov_in_a_cube(self):
        self.assertLess(self.check(3, 23, 0.05, 1e-4, integrator={"method": "bdf", "rtol": 1e-6})["steps"], 60)

    def test_a_stiff_mean_field(self):
        """Each element relaxes at once to the mean, which decays by itself. No sparse Jacobian has that coupling."""
        for count in (40, 2100):
            scenario = equations({"x[i=1..N]": "2*i/(N + 1)"}, {"x[i=1..N]": "1e6*(mean - x[i]) - mean"}, 1,
                                 {"N": count}, define={"mean": "sum(i=1..N, x[i])/N"},
                                 output={"columns": ["x[1]"], "results": ["x[1]"]})
            summary = self.summary(self.save(scenario))
            self.assertAlmostEqual(summary["results"]["final.x[1]"], 1 / math.e, places=5)
            self.assertLess(summary["stats"]["steps"], 1000)

    def test_a_rosenbrock_method_has_the_rate_of_a_signal(self):
        scenario = equations({"x[i=1..8]": 0}, {"x[i=1..8]": "1e4*i*(sin(t) - x[i]) + cos(t)"}, 2, integrator="rodas5p")
        summary = self.summary(self.save(scenario))
        self.assertAlmostEqual(summary["results"]["final.x[5]"], math.sin(2), places=7)
        self.assertLess(summary["stats"]["steps"], 200)

    def test_a_tiny_field_keeps_its_relative_accuracy(self):
        results = self.summary(self.save(equations({"x[i=1..9]": "1e-20*i"}, {"x[i=1..9]": "-x[i]"}, 3)))["results"]
        self.assertAlmostEqual(results["final.x[4]"] / 4e-20, math.exp(-3), places=7)


class Around(CommandTest):
    DECAY = equations({"x[i=1..40]": 1}, {"x[i=1..40]": "-i*x[i]"}, 1)

    def test_signals_switch_at_their_times(self):
        scenario = equations({"x[i=1..9]": 0}, {"x[i=1..9]": "i*pulse + if(t > 7.3, 1, 0)"}, 10,
                             inputs={"pulse": {"points": [[0, 0], [5, 1000], [5.001, 0]], "interpolate": "hold"}})
        self.assertAlmostEqual(self.summary(self.save(scenario))["results"]["final.x[3]"], 5.7, places=9)

    def test_events_read_and_set_elements(self):
        events = [{"name": "refill", "when": "x[2] < 0.5", "set": {"x[2]": 1, "gain": "gain + 1"}}]
        scenario = equations({"x[i=1..9]": 1, "y[i=1..9]": 0, "gain": 0},
                             {"x[i=1..9]": "-i*x[i]", "y[i=1..9]": "if(gain > 1.5, i, 0)"}, 1, events=events)
        results = self.summary(self.save(scenario))["results"]
        self.assertEqual(results["refill.count"], 2)
        self.assertAlmostEqual(results["final.x[7]"], math.exp(-7), places=8)
        self.assertAlmostEqual(results["final.y[3]"], 3 * (1 - math.log(2)), places=7)

    def test_output_does_not_steer(self):
        few = {"columns": ["x[9]"], "results": ["x[7]"], "at": [0.3]}
        scenario = changed(self.DECAY, measure={"total": {"formula": "final.x[3] + final.x[30]"}})
        some = self.summary(self.save(changed(scenario, output=few)))["results"]
        self.assertEqual(some, {"final.x[7]": self.summary(self.save(scenario))["results"]["final.x[7]"]})

    def test_a_matrix_and_a_start_from_files(self):
        n = 20
        self.save("".join(",".join(str(int(j == (i + 1) % n)) for j in range(n)) + "\n" for i in range(n)), "ring.csv")
        self.save("".join(f"{i}\n" for i in range(n)), "start.csv")
        for term, expected in (("A[i][j]*x[j]", 7), ("A[j][i]*x[j]", 5)):
            scenario = equations({"x": {"file": "start.csv"}}, {"x[i=0..19]": f"sum(j=0..19, {term})"}, 1,
                                 {"A": {"file": "ring.csv"}}, integrator={"method": "euler", "step": 1})
            self.assertEqual(self.summary(self.save(scenario))["results"]["final.x[3]"], expected)

    def test_a_large_file_is_indexed_like_a_small_one(self):
        self.save("".join(",".join(str(1000 * i + j) for j in range(160)) + "\n" for i in range(130)), "big.csv")
        for ranges in ("loops", "unrolled"):
            scenario = equations({"x[i=0..129]": 0}, {"x[i=0..129]": "A[i][159] + A[129][i]"}, 1,
                                 {"A": {"file": "big.csv"}}, ranges, integrator={"method": "euler", "step": 1})
            name = self.save(scenario)
            self.assertEqual(self.summary(name)["results"]["final.x[3]"], 3159 + 129003)
        self.assertEqual(self.summary(name, "--set", "A[3][159]=0")["results"]["final.x[3]"], 129003)
        swept = self.summary(name, "--set", 'study={"sweep": {"A[3][159]": [1, 2]}}')["results"]
        self.assertEqual(swept["final.x[3].max"], 129005)
        self.assertIn("no A[0][160]", self.simrun(name, "--set", "states.y=A[0][160]", code=2).stderr)

    def test_set_reaches_one_element_and_a_sweep_a_parameter(self):
        name = self.save(equations({"x[i=1..40]": 1}, {"x[i=1..40]": "-k*x[i]"}, 1, {"k": 1}))
        results = self.summary(name, "--set", "states.x[7]=3", "--set", "derivatives.x[8]=2")["results"]
        self.assertAlmostEqual(results["final.x[7]"], 3 / math.e, places=7)
        self.assertAlmostEqual(results["final.x[8]"], 3, places=7)
        results = self.summary(name, "--set", 'study={"sweep": {"k": [1, 2]}}')["results"]
        self.assertAlmostEqual(results["final.x[7].min"], math.exp(-2), places=7)

    def test_verify_compares_the_elements_that_were_kept(self):
        scenario = changed(self.DECAY, output={"columns": ["x[9]"], "results": ["x[7]"]},
                           expect={"final.x[7]": {"max": 0.001}})
        scenario["model"] = changed(scenario["model"], ranges="auto", states={"x[i=1..40]": 1, "y[1..2000]": 0},
                                    derivatives={"x[i=1..40]": "-i*x[i]", "y[1..2000]": 0})
        self.assertEqual(self.summary(self.save(scenario), "--verify")["warnings"], [])

    def test_a_study_has_exact_derivatives(self):
        scenario = equations({"x[i=1..2000]": 1}, {"x[i=1..2000]": "-k*x[i]"}, 1, {"k": 1},
                             study={"sensitivity": {"of": "final.x[7]", "to": "k", "method": "adjoint"}})
        del scenario["model"]["ranges"]
        results = self.summary(self.save(scenario))["results"]
        slope = next(value for name, value in results.items() if name.startswith("d("))
        self.assertAlmostEqual(slope, -1 / math.e, places=7)

    def test_a_failure_names_the_element(self):
        scenario = equations({"x[i=1..9]": 1}, {"x[i=1..9]": "if(i == 6, x[i]^2, 0)"}, 2)
        for integrator in ("auto", {"method": "rk4", "step": 0.01}):
            self.assertIn("x[6] = ", self.simrun(self.save(changed(scenario, integrator=integrator)), code=3).stderr)

    def test_refusals(self):
        big, few = "x[i=1..3e6]", {"columns": ["x[1]"], "results": []}
        for states, derivatives, message in [
                ({"x[i=1..400][j=1..400][k=1..400]": 1}, {}, "the limit is 5e+07"),
                ({big: 1}, {big: "x[i+1]"}, "there is no x[3000001]"),
                ({big: 1}, {big: "delay(x[i], 9 - i)"}, "loops do not take a delay or a lag of -1"),
                ({big: 1}, {big: "sign(delay(x[i], 1))"}, "locate_events"),
                ({big: "1 m"}, {big: "x[i]"}, "the derivative of x[1] must be"),
                ({"x[i=1..9]": "1/(i - 4)"}, {"x[i=1..9]": 0}, "x[4] must be a finite number"),
                ({"x[i=1..9]": 1}, {"x[i=1..8]": 0}, "nothing changes 'x[9]'")]:
            with self.subTest(message):
                name = self.save(equations(states, derivatives, 1, output=few))
                self.assertIn(message, self.simrun(name, code=2).stderr)

    def test_what_loops_do_not_take_is_unrolled(self):
        scenario = equations({"x[i=1..2000]": 1}, {"x[i=1..2000]": "if(x[i] > 0.5 or i > 1, -1, 0)"}, 1, ranges="auto")
        self.assertAlmostEqual(self.summary(self.save(scenario))["results"]["final.x[1]"], 0.5, places=9)


if __name__ == "__main__":
    unittest.main()
