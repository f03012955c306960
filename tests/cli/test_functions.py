"""Built-in functions, a user's own, and indices that vary."""
import math
import unittest

from harness import CommandTest


def equations(stop=1, parameters=None, functions=None, **model):
    return {"parameters": parameters or {}, "functions": functions or {}, "model": {"type": "equations", **model},
            "time": {"stop": stop}}


class FunctionTest(CommandTest):
    def results(self, scenario, *arguments):
        return self.summary(self.save(scenario), "--strict", *arguments)["results"]

    def error(self, scenario, code=2):
        return self.simrun(self.save(scenario), code=code).stderr


class BuiltIns(FunctionTest):
    SMOOTH = {"asinh": -3, "acosh": 1.2, "atanh": -0.6, "expm1": -0.5, "log1p": -0.5, "log2": 0.3, "erf": -0.4,
              "erfc": 2, "gamma": -1.9}

    def test_values_and_integrals_are_those_of_python(self):
        for name, start in self.SMOOTH.items():
            with self.subTest(name):
                f = getattr(math, name)
                found = self.results(equations(0.75, states={"y": 0}, define={"v": f"{name}({start} + t)"},
                                               derivatives={"y": "v"}))
                self.assertAlmostEqual(found["final.v"] / f(start + 0.75), 1, delta=1e-14)
                values = [f(start + 0.75 * k / 2000) for k in range(2001)]
                simpson = (sum(values[0:-1:2]) + 4 * sum(values[1::2]) + sum(values[2::2])) * 0.75 / 6000
                self.assertAlmostEqual(found["final.y"], simpson, delta=1e-7)

    def test_extremes_and_crossings_are_located(self):
        scenario = equations(2.5, define={"g": "gamma(t + 0.5)"})
        scenario["measure"] = {"least": {"min": "g"}, "when": {"first_time": "erfc(t) < 0.5"}}
        found = self.results(scenario)
        self.assertAlmostEqual(found["least"], 0.8856031944108887, delta=1e-12)
        self.assertAlmostEqual(found["when"], 0.4769362762044699, delta=1e-12)

    def test_the_derivative_of_gamma_holds_eulers_constant(self):
        scenario = equations(parameters={"a": 1}, states={"y": 0}, derivatives={"y": "gamma(a)"})
        scenario["study"] = {"sensitivity": {"of": ["final.y"], "to": ["a"]}}
        self.assertAlmostEqual(self.results(scenario)["d(final.y)/d(a)"], -0.5772156649015329, delta=1e-13)

    def test_rounding(self):
        cases = {"round(2.5)": 3, "round(-2.5)": -3, "round(0.49999999999999994)": 0, "trunc(-2.7)": -2}
        found = self.results(equations(define={f"y{k}": text for k, text in enumerate(cases)}))
        self.assertEqual([found[f"final.y{k}"] for k in range(len(cases))], list(cases.values()))
        found = self.results(equations(4, states={"y": 0}, derivatives={"y": "round(t - 1) + 10*trunc(t - 1.5)"}))
        self.assertAlmostEqual(found["final.y"], 4 + 10 * 1.5, delta=1e-12)

    def test_a_rate_called_gamma_is_not_taken_for_the_function(self):
        self.assertIn("gamma*(...)", self.error(equations(parameters={"gamma": 2}, define={"y": "gamma(1 + t)"})))


class OwnFunctions(FunctionTest):
    def test_they_serve_parameters_equations_events_and_measures(self):
        scenario = equations(2, {"b": "twice(a)", "a": "scaled(1)", "k": 3},
                             {"twice(x)": "scaled(x)*2/k", "scaled(x)": "k*x", "past(x, t)": "x > t", "round(x)": 7},
                             states={"y": "twice(1)"}, derivatives={"y": "b"},
                             events=[{"name": "e", "when": "past(y, 8)", "set": {"y": "round(y) - 7"}}])
        scenario["measure"] = {"top": {"max": "twice(y)"}, "sum": {"formula": "twice(final.y)"}}
        found = self.results(scenario)
        for name, value in {"e.first": 1, "top": 16, "sum": 12}.items():
            self.assertAlmostEqual(found[name], value, delta=1e-9)
        self.assertAlmostEqual(self.results(scenario, "--set", "k=2")["e.first"], 1.5, delta=1e-9)

    def test_an_error_points_into_the_body_and_at_the_call(self):
        define = {"good": "f(L, L)", "y": "2*f(L, t)"}
        text = self.error(equations(1, {"L": "1 m"}, {"f(a, b)": "a + b"}, define=define))
        self.assertIn("functions.f(a, b): cannot add a length (m) and a time (s)\n    a + b\n      ^", text)
        self.assertRegex(text, r"model.define.y: .*\n    2\*f\(L, t\)\n      \^")

    def test_mistakes_are_refused_even_with_no_call(self):
        cases = [({"f(x)": "g(x)", "g(x)": "f(x)"}, "f -> g -> f"), ({"f(x)": "x*t"}, "only its arguments"),
                 ({"f": "1"}, "hill(c, k)"), ({"f(x, x)": "x"}, "two arguments"), ({"f(x)": "sinn(x)"}, "'sin'"),
                 ({"f(x)": "x", "f(x, y)": "y"}, "already taken"), ({"f(2)": "1"}, "hill(c, k)")]
        for functions, words in cases:
            with self.subTest(words):
                self.assertIn(words, self.error(equations(functions=functions, define={"y": "t"})))

    def test_calls_that_multiply_without_end_are_refused(self):
        functions = {"f0(x)": "x", **{f"f{k}(x)": f"f{k - 1}(x) - f{k - 1}(x)" for k in range(1, 60)}}
        self.assertIn("limit", self.error(equations(functions=functions, define={"y": "f59(1)"})))


class VaryingIndices(FunctionTest):
    def test_lists_matrices_and_states(self):
        long = [k * k for k in range(200)]
        found = self.results(equations(
            2.5, {"m": [[1, 2], [3, 4], [5, 6]], "long": long}, states={"a": 0, "b": 0, "c": 0, "x[i=1..3]": "i"},
            derivatives={"a": "m[floor(t)][t > 0.5]", "b": "long[floor(40*t)]", "c": "x[1 + floor(t)]",
                         "x[i=1..3]": 1}))
        self.assertAlmostEqual(found["final.a"], 0.5 + 1 + 4 + 3, delta=1e-12)
        self.assertAlmostEqual(found["final.b"], sum(long[:100]) / 40, delta=1e-8)
        self.assertAlmostEqual(found["final.c"], 1 + 2 + 1.5 + 2.5 ** 2 / 2, delta=1e-12)

    def test_a_bad_index_fails_the_run_wherever_it_is_read(self):
        step = {"name": "step", "at": 0.5, "set": {"k": 2}}
        uses = [{"derivatives": {"x": "r[k]"}}, {"define": {"shown": "r[k]"}}, {"derivatives": {"x": "r[k/4] > 0"}},
                {"events": [step, {"name": "e", "when": "r[k] > 9"}]},
                {"events": [step, {"name": "e", "at": 0.7, "set": {"x": "if(r[k] > 0, 1, 2)"}}]}]
        for use in uses:
            with self.subTest(use):
                model = {"states": {"x": 0, "k": 0}, "derivatives": {"x": 1}, "events": [step], **use}
                text = self.error(equations(1, {"r": [1, 2]}, **model), code=3)
                self.assertIn("an index of 'r' must be a whole number from 0 to 1", text)

    def test_a_branch_that_is_not_taken_is_not_checked(self):
        found = self.results(equations(3, {"r": [1, 2]}, states={"x": 0},
                                       derivatives={"x": "if(t < 2, r[floor(t)], 5)"}))
        self.assertAlmostEqual(found["final.x"], 8, delta=1e-12)


class DeadBranches(FunctionTest):
    def test_a_cholesky_factor(self):
        factor = ("if(i == j, sqrt(A[i][i] - sum(k=0..j-1, L[j][k]^2)),"
                  " (A[i][j] - sum(k=0..j-1, L[i][k]*L[j][k]))/L[j][j])")
        found = self.results(equations(1, {"A": [[4, 12, -16], [12, 37, -43], [-16, -43, 98]]},
                                       define={"L[i=0..2][j=0..i]": factor}))
        self.assertEqual([found[f"final.L[2][{j}]"] for j in range(3)], [-8, 5, 3])

    def test_a_circle_depends_on_the_parameter_that_closes_it(self):
        scenario = equations(1, {"loop": 0}, define={"a": "if(loop, b, t)", "b": "a + 1"})
        self.assertEqual(self.results(scenario)["final.b"], 2)
        self.assertIn("in a circle", self.error({**scenario, "parameters": {"loop": 1}}))
        self.assertIn("by itself", self.error(equations(define={"a": "if(t > 2, a, 1)"})))


if __name__ == "__main__":
    unittest.main()
