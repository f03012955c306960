"""list, describe, new, check and schema, and the example scenarios as they see them."""
import json
import re
import unittest

import jsonschema

from harness import EXAMPLES, HALVING, CommandTest, changed, parse_scenario


class ReferenceTest(CommandTest):
    def listed(self, heading):
        section = self.simrun("list").stdout.split(heading + ":\n")[1].split("\n\n")[0]
        names = re.findall(r"^  (\w+)", section, flags=re.M)
        self.assertTrue(names)
        return names

    def starters(self):
        return {model: self.simrun("new", model).stdout for model in self.listed("Models")}


class Reference(ReferenceTest):
    def test_all_that_is_listed_is_described(self):
        for name in self.listed("Models") + self.listed("Integrators") + ["time", "output", "measure", "expect"]:
            self.assertEqual(self.simrun("describe", name).stdout.split()[0], name)

    def test_a_shared_key_is_named_under_each_form(self):
        self.assertRegex(self.simrun("describe", "particles").stdout, r"type = pair\n.*Also takes .*cutoff")

    def test_other_tools_names_are_described(self):
        for name in ("RK45", "ode45"):
            self.assertEqual(self.simrun("describe", name).stdout, self.simrun("describe", "dopri5").stdout)

    def test_a_misspelt_name_gets_the_nearest(self):
        for command in ("describe", "new"):
            self.assertIn("'projectile'", self.simrun(command, "projectil", code=2).stderr)

    def test_help_names_the_commands(self):
        text = self.simrun("--help").stdout
        for word in ("check", "list", "describe", "new", "schema", "--set"):
            self.assertIn(word, text)
        self.assertIn("--resolved", self.simrun("check", "--help").stdout)

    def test_every_new_scenario_runs_without_a_warning(self):
        for model, text in self.starters().items():
            with self.subTest(model):
                self.assertEqual(self.summary("-", "--strict", given=text)["status"], "complete")


class EveryModel(ReferenceTest):
    """What must hold for any model, tried on its starter."""

    def for_each(self, check):
        for model, text in self.starters().items():
            with self.subTest(model):
                check(model, self.save(text))

    def test_output_settings_do_not_change_its_results(self):
        def check(_, name):
            plain = self.summary(name)
            header, *rows = [line.split(",") for line in self.simrun(name).stdout.splitlines()]
            end = float(rows[-1][0])
            some = max(end // 3, 1) if header[0] == "n" else end / 7.3
            for output in ({}, {"every": some}, {"at": [some]}, {"columns": header[-1:]}):
                self.assertEqual(plain, self.summary(name, "--set", "output=" + json.dumps(output),
                                                     "-o", "rows.csv", "--events", "log.csv"), output)
        self.for_each(check)

    def test_threads_and_the_interpreter_do_not_change_a_byte(self):
        def check(_, name):
            self.assertEqual(self.simrun(name, "--threads", "1").stdout,
                             self.simrun(name, "--threads", "3", env={"SIMRUN_INTERPRET": "1"}).stdout)
        self.for_each(check)

    def test_it_agrees_with_its_own_baseline_and_not_with_a_changed_one(self):
        def check(_, name):
            exactly = ["--set", 'baseline={"file": "kept.csv", "abs": 0}']
            self.simrun("test", name, "--update-baselines", *exactly)
            self.save(self.read("kept.csv").rpartition(",")[0] + ",-12345\n", "kept.csv")
            self.assertIn("-12345", self.simrun(name, *exactly, code=1).stderr)
        self.for_each(check)

    def test_it_is_verified_if_and_only_if_it_takes_an_integrator(self):
        def check(_, name):
            summary = self.summary(name, "--verify")
            takes_steps = self.start("check", name, "--set", "integrator.max_steps=1e8").wait() == 0
            self.assertEqual(summary["verification"]["estimated"], takes_steps, summary["verification"]["method"])
        self.for_each(check)

    def test_describe_names_its_columns_and_results(self):
        def check(model, name):
            told = self.simrun("describe", model).stdout.split("\nColumns of ")[1]
            names = self.simrun(name).stdout.split("\n")[0].split(",") + list(self.summary(name)["results"])
            self.assertEqual([each for each in names if each not in told and not each.startswith("final.")], [])
        self.for_each(check)


class Check(ReferenceTest):
    def test_it_runs_nothing(self):
        name = self.save(changed(HALVING, output={"table": "a.csv"}, expect={"final.x": {"max": 0}}))
        self.assertEqual(self.simrun("check", name).stdout, "")
        self.assertEqual(self.files(), [name])

    def test_it_goes_on_after_a_bad_file(self):
        names = [self.save("{", "a.json"), self.save(HALVING, "b.json"), self.save({"model": "equation"}, "c.json")]
        self.assertRegex(self.simrun("check", *names, code=2).stderr, r"(?s)a\.json:1:.*b\.json: ok.*c\.json:1:")

    def test_resolved_fills_in_bases_settings_and_defaults(self):
        self.save(HALVING, "base.json")
        name = self.save({"extends": "base.json", "integrator": "RK45"})
        resolved = json.loads(self.simrun("check", name, "--resolved", "--set", "k=3").stdout)
        self.assertNotIn("extends", resolved)
        self.assertEqual(resolved["parameters"], {"k": 3})
        self.assertEqual((resolved["integrator"]["method"], resolved["integrator"]["rtol"]), ("dopri5", 1e-8))
        self.assertEqual((resolved["time"]["start"], resolved["seed"], resolved["version"]), (0, 0, 1))

    def assert_resolved_runs_alike(self, name):
        resolved = self.save(self.simrun("check", name, "--resolved").stdout, "resolved.json")
        for options in ([], ["--summary", "-"]):
            self.assertEqual(self.simrun(resolved, *options).stdout, self.simrun(name, *options).stdout)

    def test_resolved_runs_to_the_same_bytes_for_every_model(self):
        for model, text in self.starters().items():
            with self.subTest(model):
                self.assert_resolved_runs_alike(self.save(text))

    def test_resolved_still_finds_the_data_file_of_a_base(self):
        self.save("t,u\n0,0\n1,3\n", "base/u.csv")
        model = {**HALVING["model"], "inputs": {"u": {"file": "u.csv"}}}
        self.save(changed(HALVING, model=model), "base/fed.json")
        self.assert_resolved_runs_alike(self.save({"extends": "base/fed.json"}))


class Schema(ReferenceTest):
    def setUp(self):
        super().setUp()
        self.schema = json.loads(self.simrun("schema").stdout)

    def faults(self, scenario):
        return [error.message for error in jsonschema.Draft7Validator(self.schema).iter_errors(scenario)]

    def test_it_is_draft_7(self):
        self.assertIn("draft-07", self.schema["$schema"])
        jsonschema.Draft7Validator.check_schema(self.schema)

    def test_it_accepts_the_examples(self):
        self.assertTrue(EXAMPLES)
        for path in EXAMPLES:
            with self.subTest(path.name):
                self.assertEqual(self.faults(parse_scenario(path.read_text(encoding="utf-8"))), [])

    def test_it_accepts_new_scenarios_and_their_resolved_forms(self):
        for model, text in self.starters().items():
            with self.subTest(model):
                self.assertEqual(self.faults(parse_scenario(text)), [])
                resolved = self.simrun("check", "-", "--resolved", given=text).stdout
                self.assertEqual(self.faults(json.loads(resolved)), [])

    def test_it_accepts_shorthands_and_overrides(self):
        for scenario in [changed(HALVING, integrator="RK45"),
                         {"extends": "a.json", "integrator": {"step": "1 ms"}, "model": {"states": {"x": 2}}},
                         {"extends": "a.json", "output": {"every": None}, "parameters": {"k": None}}]:
            self.assertEqual(self.faults(scenario), [], scenario)

    def test_it_rejects_mistakes(self):
        for keys in [{"tiem": {}}, {"time": {"sotp": 1}}, {"time": {"stop": True}}, {"model": {"type": "equation"}},
                     {"model": {**HALVING["model"], "stats": {}}}, {"integrator": {"method": "dopri5", "step": 1}}]:
            self.assertNotEqual(self.faults(changed(HALVING, **keys)), [], keys)


class Examples(unittest.TestCase):
    def test_each_has_checks_of_its_own(self):
        self.assertTrue(EXAMPLES)
        unchecked = [path.name for path in EXAMPLES if not parse_scenario(path.read_text("utf-8")).get("expect")]
        self.assertEqual(unchecked, [])


if __name__ == "__main__":
    unittest.main()
