"""simrun test, baselines and --verify, as a CI job sees them."""
import json
import os
import signal
import unittest
from xml.etree import ElementTree

from harness import HALVING, HALVING_CSV, CommandTest, changed, counting

GOOD = changed(HALVING, expect={"final.x": {"near": 1, "abs": 0}})
WRONG = changed(HALVING, expect={"final.x": {"min": 2}, "final.t": {"max": 2}})
ENDLESS = counting(1e13, output={"at": [0]})


class Testing(CommandTest):
    def verdicts(self, *arguments, code=0):
        lines = self.simrun("test", *arguments, code=code).stdout.splitlines()[:-1]
        return {line.split()[1]: line.split()[0] for line in lines if not line.startswith((" ", "wrote"))}


class Finding(Testing):
    def test_one_bad_file_does_not_stop_the_others(self):
        self.save("{", "a.json")
        self.save(WRONG, "b.json")
        self.save(changed(GOOD, model={**GOOD["model"], "derivatives": {"x": "sqrt(-x)"}}), "c.json")
        self.save(GOOD, "sub/d.JSON")
        for threads in ("1", "3"):
            self.assertRegex(self.simrun("test", ".", "--threads", threads, code=1).stdout,
                             r"^ERROR  a.json\n +a.json:1: .*\n(.*\n)*"
                             r"FAIL   b.json \(1 of 2 checks\)\n +final.x is 1, and should be at least 2\n"
                             r"ERROR  c.json\n.*not a number.*\nok     sub/d.JSON \(1 check\)\n"
                             r"1 passed, 1 failed, 2 errors, 0 skipped; 2 of 3 checks held\n$")

    def test_other_json_is_skipped_unless_it_is_named(self):
        name = self.save(GOOD)
        self.simrun(name, "-o", "table.json", "--summary", "summary.json")
        self.save(self.simrun("schema").stdout, "schema.json")
        self.save({"type": "FeatureCollection", "features": []}, "route.json")
        self.save("{", ".editor/settings.json")
        skipped = dict.fromkeys(["table.json", "summary.json", "schema.json", "route.json"], "skip")
        self.assertEqual(self.verdicts("."), {name: "ok", **skipped})
        self.assertEqual(self.verdicts(".", "route.json", code=1)["route.json"], "ERROR")

    def test_a_misspelt_model_key_is_an_error(self):
        self.save({"modle": GOOD["model"], "expect": GOOD["expect"]})
        self.assertEqual(self.verdicts(".", code=1), {"scenario.json": "ERROR"})

    def test_an_incomplete_base_is_skipped(self):
        self.save({key: GOOD[key] for key in ("model", "integrator", "expect")}, "lib/base.json")
        self.save({"extends": "lib/base.json", "time": GOOD["time"]}, "middle.json")
        self.save({"extends": "middle.json", "parameters": {"k": 1}}, "top.json")
        self.assertEqual(self.verdicts("."), {"lib/base.json": "skip", "middle.json": "skip", "top.json": "ok"})

    def test_being_a_base_does_not_hide_broken_checks(self):
        self.save(changed(HALVING, expect={"final.y": {"min": 0}}), "base.json")
        self.save({"extends": "base.json", "expect": {"final.y": None, "final.x": {"min": 0}}}, "top.json")
        self.save({"extends": "b.json"}, "a.json")
        self.save({"extends": "a.json"}, "b.json")
        self.assertEqual(self.verdicts(".", code=1),
                         {"a.json": "ERROR", "b.json": "ERROR", "base.json": "ERROR", "top.json": "ok"})

    def test_finding_no_checks_is_a_failure(self):
        self.assertIn("no checks", self.simrun("test", ".", code=1).stderr)
        self.assertIn("no checks", self.simrun("test", self.save(HALVING), code=1).stderr)
        self.assertEqual(self.simrun("test", ".", "absent", code=2).stdout, "")

    def test_it_writes_none_of_the_scenarios_files(self):
        name = self.save(changed(GOOD, output={"table": "a.csv", "summary": "-"}))
        self.assertEqual(self.simrun("test", name, "--quiet").stdout, "")
        self.assertEqual(self.files(), [name])

    def test_settings_and_strictness_apply_to_each(self):
        name = self.save(GOOD)
        self.assertEqual(self.verdicts(name, "--set", "k=0", code=1), {name: "FAIL"})
        self.assertIn("fragile_check", self.simrun("test", name, "--verify").stdout)
        self.assertEqual(self.verdicts(name, "--verify", "--strict", code=1), {name: "FAIL"})

    def test_a_slow_scenario_is_given_up(self):
        self.save(ENDLESS, "a.json")
        self.assertIn("--timeout of 0.1 s", self.simrun("test", ".", "--timeout", "0.1", code=1).stdout)

    def test_an_interruption_keeps_what_is_done(self):
        self.save(GOOD, "a.json")
        self.save(ENDLESS, "b.json")
        process = self.start("test", ".", "--junit", "r.xml")
        self.assertIn(b"a.json", process.stdout.readline())
        process.send_signal(signal.SIGTERM)
        self.finish(process, 143)
        self.assertRegex(self.read("r.xml"), r'(?s)a.json: final.x"[^>]*/>.*interrupted')


class Studies(Testing):
    SWEEP = changed(HALVING, study={"sweep": {"k": {"from": 0.5, "to": 1, "count": 200}}},
                    expect={"final.x": {"min": 1}})

    def test_more_studies_than_threads_do_not_wait_on_each_other(self):
        names = [self.save(changed(self.SWEEP, baseline=f"{k}.csv"), f"{k}.json") for k in range(5)]
        self.assertEqual(self.verdicts(".", "--threads", "2", "--update-baselines", "--verify"),
                         dict.fromkeys(names, "ok"))
        self.assertEqual(self.verdicts(names[0], "--set", "states.x=9", code=1), {names[0]: "FAIL"})

    def test_the_error_of_a_column_is_the_largest_among_the_members(self):
        name = self.save(changed(self.SWEEP, integrator={"method": "euler", "step": 0.01}))
        error = self.summary(name, "--verify")["verification"]["columns"]["final.x"]["error"]
        self.assertAlmostEqual(error, 8 * (2.718281828459045 ** -1.5 - 0.99 ** 150), delta=5e-4)


class Junit(Testing):
    def test_its_names_are_unique_and_its_counts_add_up(self):
        self.save(changed(GOOD, measure={"run": {"max": "x"}}, expect={"run": {"min": 0}}), "a/same.json")
        self.save(WRONG, "b/same.json")
        self.save("{", os.fsdecode(b'<&"\x01\xff.json'))
        self.save([], "list.json")
        process = self.start("test", ".", "a", "b/../b/same.json", "--junit", "report.xml")
        self.assertEqual(process.wait(), 1)
        root = ElementTree.parse(self.folder / "report.xml").getroot()
        names = [case.get("name") for case in root.iter("testcase")]
        self.assertEqual(names, ['<&"?ÿ.json: run', "a/same.json: run", "a/same.json: run (2)", "b/same.json: run",
                                 "b/same.json: final.x", "b/same.json: final.t", "list.json: run"])
        for element in [root, *root]:
            for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
                self.assertEqual(int(element.get(count)), len(list(element.iter(tag))))
        self.assertEqual([each.get("message") for each in root.iter("failure")],
                         ["final.x is 1, and should be at least 2"])
        self.assertEqual((root.get("errors"), len(list(root.iter("skipped")))), ("1", 1))

    def test_it_can_go_to_standard_output_but_not_over_a_scenario(self):
        name = self.save(GOOD)
        self.assertEqual(ElementTree.fromstring(self.simrun("test", name, "--junit", "-").stdout).get("tests"), "2")
        self.simrun("test", ".", "--junit", name, code=2)
        self.assertEqual(json.loads(self.read(name)), GOOD)


class Baselines(Testing):
    def test_one_is_written_only_on_request_and_then_holds_every_run(self):
        name = self.save(changed(HALVING, baseline="kept/x.csv"), "sub/s.json")
        self.assertIn("--update-baselines", self.simrun("test", ".", code=1).stdout)
        self.assertIn("wrote  sub/kept/x.csv", self.simrun("test", ".", "--update-baselines").stdout)
        self.assertEqual(self.simrun(name).stdout, HALVING_CSV)
        self.assertIn("the baseline has 4", self.simrun(name, "--set", "k=1.01", code=1).stderr)
        self.assertEqual(self.verdicts(".", "--set", "k=1.01", code=1), {name: "FAIL"})
        self.simrun(name, "-o", "sub/kept/x.csv", code=2)
        self.assertEqual(self.read("sub/kept/x.csv"), HALVING_CSV)

    def test_a_failed_run_leaves_the_old_one(self):
        self.save(HALVING_CSV, "x.csv")
        name = self.save(changed(HALVING, baseline="x.csv"))
        out = self.simrun("test", name, "--update-baselines", "--set", "derivatives.x=sqrt(0.7 - t)", code=1).stdout
        self.assertIn("was not written", out)
        self.assertEqual((self.read("x.csv"), self.files()), (HALVING_CSV, [name, "x.csv"]))

    def test_only_the_scenario_that_names_it_writes_it(self):
        self.save(changed(HALVING, baseline="x.csv"), "m.json")
        for name in ("a.json", "z.json"):
            self.save({"extends": "m.json", "parameters": {"k": 2}}, name)
        self.assertEqual(self.verdicts(".", "--update-baselines", code=1),
                         {"a.json": "FAIL", "m.json": "ok", "z.json": "FAIL"})
        self.save(changed(HALVING, parameters={"k": 2}, baseline="x.csv"), "rival.json")
        self.assertEqual(self.verdicts(".", "--update-baselines", code=1)["rival.json"], "ERROR")
        self.assertEqual(self.read("x.csv"), HALVING_CSV)

    def test_it_never_replaces_an_input(self):
        self.save("t,u\n0,1\n", "u.csv")
        model = {**HALVING["model"], "inputs": {"u": {"file": "u.csv"}}}
        name = self.save(changed(HALVING, model=model, baseline="u.csv"))
        self.assertIn("would replace", self.simrun("test", name, "--update-baselines", code=1).stdout)
        self.assertEqual(self.read("u.csv"), "t,u\n0,1\n")


class Verify(CommandTest):
    def test_it_adds_to_the_summary_and_changes_nothing_else(self):
        name = self.save(changed(HALVING, integrator={"method": "rk4", "step": 0.1}))
        summary = self.summary(name, "--verify", "--strict")
        verification = summary.pop("verification")
        self.assertEqual(summary, self.summary(name))
        error = abs(summary["results"]["final.x"] - 8 * 2.718281828459045 ** -1.5)
        self.assertAlmostEqual(verification["results"]["final.x"]["error"] / error, 1, delta=0.05)
        self.assertEqual(verification["results"]["final.x"]["digits"], 5)
        told = self.simrun(name, "--verify")
        self.assertEqual(told.stdout, self.simrun(name).stdout)
        self.assertRegex(told.stderr, r"final.x +1.78504 +2.4e-06 +5\n")

    def test_its_warnings_count_under_strict(self):
        summary = self.summary(self.save(GOOD), "--verify", "--strict", code=1)
        self.assertEqual(summary["verification"]["fragile_checks"], ["final.x"])
        self.assertIn("fragile_check", [warning["code"] for warning in summary["warnings"]])


if __name__ == "__main__":
    unittest.main()
