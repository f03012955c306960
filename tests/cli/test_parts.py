"""Parts: wiring, nesting, paths that reach inside, and errors."""
import csv
import io
import json
import math
import unittest

import jsonschema

from harness import CommandTest

LAG = {"parameters": {"u": 1, "tau": "1 s", "rate": "1/tau"},
       "model": {"type": "equations", "states": {"y": 0}, "derivatives": {"y": "rate*(u - y)"}},
       "time": {"stop": 99}, "expect": {"final.y": {"near": 1, "abs": 1e-6}}}


def made_of(parts, stop=2, parameters=None, **model):
    return {"parameters": parameters or {}, "model": {"type": "equations", "parts": parts, **model},
            "time": {"stop": stop}}


def lag(**bindings):
    return {"from": "lag.json", "with": bindings}


class PartTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.save(json.dumps(LAG, indent=1), "lag.json")

    def assert_results(self, scenario, expected, *arguments, delta=1e-7):
        found = self.summary(self.save(scenario), "--strict", *arguments)["results"]
        for name, value in expected.items():
            self.assertAlmostEqual(found[name], value, delta=delta, msg=name)

    def error(self, scenario, *arguments):
        return self.simrun(self.save(scenario), *arguments, code=2).stderr


class Wiring(PartTest):
    def test_parts_nest_and_files_are_found_from_the_file_that_names_them(self):
        self.save(made_of({"a": {"from": "../lag.json", "with": {"u": "drive"}},
                           "b": {"from": "../lag.json", "with": {"u": "a.y"}}},
                          inputs={"drive": {"file": "drive.csv"}}), "lib/pair.json")
        self.save("t,drive\n0,2\n9,2\n", "lib/drive.csv")
        scenario = made_of({"p": {"from": "lib/pair.json"}, "q": {"from": "lib/pair.json", "with": {"drive": 5}}})
        step = 1 - 3 * math.exp(-2)
        self.assert_results(scenario, {"final.p.b.y": 2 * step, "final.q.b.y": 5 * step, "final.q.drive": 5})
        self.assert_results(scenario, {"final.p.a.y": 2 - 2 * math.exp(-1)}, "--set", "p.a.tau=2s")
        self.save(self.simrun("check", "scenario.json", "--resolved").stdout, "resolved.json")
        self.assertIn("rate*(u - y)", self.read("resolved.json"))
        self.assertEqual(self.simrun("resolved.json").stdout, self.simrun("scenario.json").stdout)

    def test_a_parameter_that_varies_takes_those_that_depend_on_it_along(self):
        self.assert_results(made_of({"a": lag(tau="1[s] + t")}), {"final.a.y": 2 / 3})

    def test_a_part_has_its_own_names(self):
        part = {"parameters": {"N": 2, "k": "2/s", "w": [1, 1]}, "functions": {"f(x)": "g(x)*N"},
                "tables": {"h": {"axes": [[0, 1]], "values": [0, "N"]}},
                "model": {"type": "equations", "states": {"x[i=0..N-1]": "i", "n": 0}, "nonnegative": ["x"],
                          "define": {"total": "sum(j=0..N-1, w[j]*x[j]) + f(1) + h(0.5)"},
                          "derivatives": {"x[i=0..N-1]": "-k*1[s]/2"},
                          "events": [{"name": "tick", "every": "N/4", "set": {"n": "n + 1"}}]}}
        scenario = made_of({"a": {"from": part, "with": {"N": "N + 1", "w": "weights"}}, "b": {"from": part}}, 1.6,
                           {"N": 2, "s": 100, "j": 7, "weights": [5, 6, 7]})
        scenario["functions"] = {"f(x)": 1000, "g(x)": "10*x"}
        self.assert_results(scenario, {"final.a.total": 7 * 0.4 + 30 + 1.5, "final.b.total": 21, "a.tick.count": 3,
                                       "b.tick.count": 4})

    def test_ranges_rows_and_delays_of_events(self):
        self.save("time,id,amt\n0.5,1,10\n0.5,2,20\n", "doses.csv")
        events = [{"name": "dose", "at": {"file": "doses.csv", "where": {"id": "who"}}, "after": "wait",
                   "set": {"a": "a + row.amt"}},
                  {"name": "tick[j=1..N]", "at": "j/N", "set": {"n": "n + j"}}]
        part = {"parameters": {"who": 1, "wait": 0.1, "N": 2},
                "model": {"type": "equations", "states": {"a": 0, "n": 0}, "events": events}}
        parts = {"p": {"from": part}, "q": {"from": part, "with": {"who": 2, "wait": "t", "N": 3}}}
        self.assert_results(made_of(parts),
                            {"final.p.a": 10, "final.q.a": 20, "p.dose.last": 0.6, "q.dose.last": 1, "final.q.n": 6,
                             "q.tick[2].first": 2 / 3})

    def test_each_use_has_its_own_random_numbers(self):
        part = {"model": {"type": "equations", "states": {"x": 0, "y": 0, "z": 0}, "noise": {"x": 1, "y": {"w": 1}},
                          "events": [{"name": "draw", "at": 1, "set": {"z": "normal(0, 1)"}}]}}
        scenario = made_of({"a": {"from": part}, "b": {"from": part}})
        found = self.summary(self.save({**scenario, "integrator": {"method": "milstein", "step": 0.5}}))["results"]
        self.assertEqual(len({found[f"final.{part}.{state}"] for part in "ab" for state in "xyz"}), 6)

    def test_the_editors_schema_looks_inside(self):
        schema = json.loads(self.simrun("schema").stdout)
        jsonschema.validate(made_of({"a": lag(u="t"), "b": {"from": LAG}}), schema)
        with self.assertRaises(jsonschema.ValidationError):
            jsonschema.validate(made_of({"b": {"from": {**LAG, "model": {"type": "equations", "stats": {}}}}}), schema)


class Paths(PartTest):
    SCENARIO = made_of({"a": lag(u=3)})

    def test_overrides(self):
        for path in ["a.tau", "parts.a.with.tau", "model.parts.a.from.parameters.tau", "parameters.a.tau"]:
            with self.subTest(path):
                self.assert_results(self.SCENARIO, {"final.a.y": 3 - 3 * math.exp(-1)}, "--set", path + "=2s")
        self.assert_results(self.SCENARIO, {"final.a.y": 4}, "--set", "a.y=4", "--set", "parts.a.from.parameters.u=4")
        self.assertIn("did you mean 'tau'", self.error(self.SCENARIO, "--set", "a.tao=1"))

    def test_studies(self):
        table = self.simrun(self.save({**self.SCENARIO, "study": {"sweep": {"a.u": [1, 2]}}})).stdout
        for row, u in zip(csv.DictReader(io.StringIO(table)), [1, 2], strict=True):
            self.assertAlmostEqual(float(row["final.a.y"]), u * (1 - math.exp(-2)), delta=1e-7)
        study = {"sensitivity": {"of": ["final.a.y"], "to": ["a.tau", "a.y", "parts.a.with.u"]}}
        self.assert_results({**self.SCENARIO, "study": study},
                            {"d(final.a.y)/d(a.tau)": -6 * math.exp(-2), "d(final.a.y)/d(a.y)": math.exp(-2),
                             "d(final.a.y)/d(parts.a.with.u)": 1 - math.exp(-2)})


class Errors(PartTest):
    def test_a_circle_of_files(self):
        self.save(made_of({"b": {"from": "b.json"}}), "a.json")
        self.save(made_of({"a": {"from": "a.json"}}), "b.json")
        self.assertIn("scenario.json -> a.json -> b.json -> a.json", self.error(made_of({"a": {"from": "a.json"}})))

    def test_an_unknown_name_in_with(self):
        self.save(made_of({"b": lag(tao=1)}), "a.json")
        text = self.error(made_of({"a": {"from": "a.json"}}))
        self.assertIn("'tao' is not a parameter or an input of the part 'a.b', in lag.json; did you mean 'tau'?", text)

    def test_an_algebraic_loop(self):
        gain = {"parameters": {"u": 0}, "model": {"type": "equations", "define": {"y": "2*u"}}}
        text = self.error(made_of({"a": {"from": gain, "with": {"u": "b.y"}},
                                   "b": {"from": gain, "with": {"u": "a.y"}}}))
        for words in ["a.u", "a.y", "b.u", "b.y", "in a circle"]:
            self.assertIn(words, text)

    def test_an_error_inside_has_the_parts_file_and_line(self):
        text = self.read("lag.json").replace("(u - y)", "(k - y)")
        line = text[:text.index("(k - y)")].count("\n") + 1
        self.save(text, "lag.json")
        self.assertIn(f"lag.json:{line}: model.parts.a.from.model.derivatives.y: unknown name 'a.k'",
                      self.error(made_of({"a": lag()}, parameters={"k": 1})))

    def test_other_mistakes(self):
        timer = {"parameters": {"p": "1 s"}, "model": {"type": "equations", "define": {"y": "p"},
                                                       "events": [{"name": "e", "every": "p"}]}}
        cases = [({"from": "lost.json"}, "lost.json"), (lag(tau="2 m"), "the part needs a time (s) here"),
                 ({"from": timer, "with": {"p": "1 + t"}}, "this must be fixed, but it reads 'a.p'"),
                 ({"from": {"model": {"type": "root"}}}, "must be a model of equations"), ({}, "is required")]
        for part, words in cases:
            with self.subTest(words):
                self.assertIn(words, self.error(made_of({"a": part})))

    def test_parts_that_multiply_without_end_are_refused(self):
        for k in range(9):
            self.save(made_of({f"p{j}": {"from": f"{k - 1}.json" if k else "lag.json"} for j in range(9)}), f"{k}.json")
        self.assertIn("limit", self.simrun("8.json", code=2).stderr)


if __name__ == "__main__":
    unittest.main()
