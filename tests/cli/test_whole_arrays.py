"""Large arrays as columns and results, without a name for each element: the bytes are those of named elements."""
import csv
import json
import math
import os
import unittest

from harness import SANITIZED, CommandTest, changed

ROD = {
    "type": "equations", "ranges": "loops",
    "states": {"a": 1, "u[i=-2..40]": "1 + sin(0.2*i)", "b": 0.5},
    "derivatives": {"a": "-b", "b": "a", "u[-2]": 0, "u[40]": "cos(t)", "u[i=-1..39]": "u[i-1] - 2*u[i] + u[i+1]"},
    "define": {"g[i=0..40]": "if(i < 40, u[i+1] - u[i], 0)*sin(t + i)"},
}
ROD_COLUMNS = ["a", "u[-2..40]", "b"]


def rod(stop=2, integrator=None, output=None, **model):
    return {"model": {**ROD, **model}, "time": {"stop": stop}, "integrator": integrator or {}, "output": output or {}}


def plate(side, steps, **keys):
    cells = f"u[i=0..{side - 1}][j=1..{side}]"
    return {"model": {"type": "equations", "ranges": "loops", "states": {cells: "sin(i) + cos(3*j)"},
                      "derivatives": {cells: f"u[mod(i + 1, {side})][j] - 2*u[i][j]"},
                      "define": {"w" + cells[1:]: "j*u[i][j]"}},
            "integrator": {"method": "euler", "step": 0.25}, "time": {"stop": steps / 4}, **keys}


class WholeArrays(CommandTest):
    def written(self, scenario, code, table):
        self.simrun(self.save(scenario), "-o", table, "--summary", "summary.json", "--events", "events.csv", "--plot",
                    "plot.svg", code=code)
        return {name: self.read(name) for name in (table, "summary.json", "events.csv", "plot.svg")}

    def assert_as_if_named(self, scenario, columns=ROD_COLUMNS, others=("g[0..40]",), code=0, table="table.csv"):
        """A range in `output` names each of its elements."""
        whole = self.written(scenario, code, table)
        output = {**scenario.get("output", {}), "columns": columns}
        rest = [name for name in json.loads(whole["summary.json"])["results"] if not name.startswith("final.")]
        time = "n" if scenario["model"]["type"] == "recurrence" else "t"
        output["results"] = [time, *columns, *others, *rest]
        for name, text in self.written(changed(scenario, output=output), code, table).items():
            self.assertEqual(whole[name], text, name)
        return json.loads(whole["summary.json"])

    def test_every_cell_is_that_of_a_plain_loop(self):
        side = 7
        found = self.summary(self.save(plate(side, 3)), "-o", "table.csv")["results"]
        u = {(i, j): math.sin(i) + math.cos(3 * j) for i in range(side) for j in range(1, side + 1)}
        for row in csv.DictReader(self.read("table.csv").splitlines()):
            self.assertEqual(list(row), ["t", *(f"u[{i}][{j}]" for i, j in u)])
            for (i, j), value in u.items():
                self.assertAlmostEqual(float(row[f"u[{i}][{j}]"]), value, places=13)
            last, u = u, {(i, j): value + (u[(i + 1) % side, j] - 2 * value) / 4 for (i, j), value in u.items()}
        self.assertEqual(len(found), 1 + 2 * side * side)
        for (i, j), value in last.items():
            self.assertAlmostEqual(found[f"final.w[{i}][{j}]"], j * value, places=13)

    def test_methods_and_rows(self):
        for integrator, output in (({}, {}), ({"method": "rodas5p"}, {"every": 0.3}),
                                   ({"method": "rk4", "step": 0.1}, {"at": [0.25, 1]})):
            with self.subTest(integrator):
                self.assert_as_if_named(rod(2, integrator, output))

    def test_a_grid_in_each_format(self):
        for table in ("table.tsv", "table.json", "table.jsonl"):
            with self.subTest(table):
                self.assert_as_if_named(plate(8, 4), ["u[0..7][1..8]"], ["w[0..7][1..8]"], table=table)

    def test_single_events_and_their_logs(self):
        events = [{"name": "cool", "when": "u[10] < 1.87", "set": {"u[10]": 2, "u[3]": "u[3] + 0.1"}},
                  {"name": "kick", "every": 0.7, "set": {"a": 2}}]
        for log in ("states", "changes"):
            with self.subTest(log):
                found = self.assert_as_if_named(rod(output={"log": log, "every": 0.4}, events=events,
                                                    states={**ROD["states"], "c": 0},
                                                    derivatives={**ROD["derivatives"], "c": 1}), [*ROD_COLUMNS, "c"])
                self.assertGreater(found["results"]["cool.count"], 0)

    def test_a_pile_up(self):
        bounce = {"name": "bounce", "when": "a < 0", "set": {"b": "-b/2"}}
        found = self.assert_as_if_named(rod(events=[bounce], derivatives={**ROD["derivatives"], "a": "b", "b": -10}))
        self.assertEqual(found["stop_reason"], "zeno")

    def test_a_range_of_events(self):
        spike = {"name": "spike[j=0..39]", "when": "v[j] > 1", "set": {"v[j]": 0, "v[mod(j + 7, 40)]": "v[j]/2"}}
        model = {"type": "equations", "ranges": "loops", "states": {"v[j=0..39]": 0}, "events": [spike],
                 "derivatives": {"v[j=0..39]": "1.5 + j/40 - v[j]"}}
        found = self.assert_as_if_named({"model": model, "time": {"stop": 0.6}}, ["v[0..39]"], [])
        self.assertGreater(found["results"]["spike.count"], 5)

    def test_a_recurrence(self):
        model = {"type": "recurrence", "ranges": "loops", "steps": 5, "states": {"x[i=0..39]": "i/50"},
                 "update": {"x[i=0..39]": "2*x[i]*(1 - x[i][n-1])"},
                 "define": {"y[i=0..39]": "n*x[i]", "old[i=0..39]": "x[i][n-1]", "power[i=0..39]": "x[i]^i"}}
        self.assert_as_if_named({"model": model}, ["x[0..39]"], ["y[0..39]", "old[0..39]", "power[0..39]"])

    def test_a_failed_run(self):
        scenario = rod(output={"every": 0.3}, derivatives={"a": 0, "b": 0, "u[i=-2..40]": "u[i]^2"})
        self.assert_as_if_named(scenario, code=3)

    def test_definitions_without_a_value(self):
        found = self.assert_as_if_named(rod(0.1, define={"g[i=0..40]": "sqrt(u[i] - 0.5) + i*log(u[i] - 1.1)"}))
        self.assertIsNotNone(found["results"]["final.g[0]"])
        self.assertIsNone(found["results"]["final.g[23]"])
        self.assertTrue(any(each["message"].startswith("g[23] is not a number at t = 0.1, where u[23] = 0.0")
                            for each in found["warnings"]))

    def test_a_root_of_what_has_decayed_to_its_tolerance(self):
        scenario = rod(3, output={"every": 0.3}, derivatives={"a": 0, "b": 0, "u[i=-2..40]": "-50*(i + 3)*u[i]"},
                       define={"g[i=0..40]": "sqrt(u[i])"})
        self.assertEqual(self.assert_as_if_named(scenario)["warnings"], [])

    def test_units(self):
        model = {"type": "equations", "ranges": "loops", "states": {"T[i=1..40]": "20[degC] + i*1[K]"},
                 "derivatives": {"T[i=1..40]": "(10[degC] - T[i])/1[s]"},
                 "define": {"some[i=1..40]": "if(mod(i, 2) == 0, T[i], 0)", "excess[i=1..40]": "T[i] - 10[degC]"}}
        scenario = {"model": model, "time": {"stop": "1 s"}, "output": {"units": {"T": "degC"}}}
        found = self.assert_as_if_named(scenario, ["T[1..40]"], ["some[1..40]", "excess[1..40]"])
        self.assertEqual(found["units"]["final.excess[17]"], "K")
        self.assertIn("0,21,22,23,", self.read("table.csv"))

    def test_elements_can_be_named_beside_the_whole(self):
        scenario = plate(8, 2, output={"columns": ["w", "u[2][3]"], "results": ["w", "u[1][1]", "twice"]},
                         measure={"twice": {"formula": "2*final.w[3][3]"}}, expect={"final.u[6][7]": {"max": 9}},
                         plots=[{"y": "u", "style": "heat"}, {"y": ["u[4][4]", "w[5][5]"]}])
        found = self.summary(self.save(scenario), "-o", "table.csv", "--report", "report.html")["results"]
        self.assertEqual(len(found), 66)
        self.assertEqual(found["twice"], 2 * found["final.w[3][3]"])
        self.assertTrue(self.read("table.csv").splitlines()[0].endswith("w[7][7],w[7][8],u[2][3]"))
        twice = self.save(plate(8, 2, output={"columns": ["u", "u[2][3]"]}))
        self.assertIn("'u[2][3]' is listed twice", self.simrun(twice, code=2).stderr)

    def test_the_readable_summary_and_the_report_count_every_element(self):
        shown = self.simrun(self.save(plate(30, 1)), "-o", "table.csv", "--report", "report.html").stderr
        self.assertIn("(1777 more in --summary)", shown)
        self.assertIn("1401 more are in the summary", self.read("report.html"))

    def test_a_baseline_checks_each_element(self):
        scenario = rod(output={"every": 0.5})
        self.simrun(self.save(scenario), "-o", "stored.csv")
        moved = {**ROD["states"], "u[17]": "1.001 + sin(3.4)"}
        for baseline, code in (({}, 1), ({"abs": 0.01}, 0), ({"abs": {"u[17]": 0.01}, "rel": 1e-3}, 0),
                               ({"columns": ["u[17]", "b", "u[40]"]}, 1)):
            with self.subTest(baseline):
                found = self.assert_as_if_named(changed(rod(output={"every": 0.5}, states=moved),
                                                        baseline={"file": "stored.csv", **baseline}), code=code)
                passed = {check["name"]: check["passed"] for check in found["checks"]}
                self.assertEqual((len(passed), passed["baseline.u[17]"], passed["baseline.u[40]"]),
                                 (4 if "columns" in baseline else 46, code == 0, True))

    @unittest.skipIf(SANITIZED, "the sanitizers take memory of their own")
    def test_an_element_costs_only_its_numbers(self):
        swept = plate(200, 1, study={"sweep": {"time.stop": [0.25, 0.5]}})
        for scenario, last in ((plate(400, 1), "final.w[399][400]"), (swept, "final.w[199][200].missing")):
            process = self.start(self.save(scenario), "-q", "-o", "table.csv", "--summary", "summary.json")
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            self.assertEqual(process.returncode, 0)
            self.assertLess(usage.ru_maxrss, 80 * 1024)
            self.assertIn(f'"{last}": ', self.read("summary.json"))


def decay(study, size="N", **keys):
    """u = (i + j) exp(-k t), in metres."""
    cells = f"[i=1..{size}][j=0..4]"
    return {"parameters": {"N": 8, "k": 1}, "time": {"stop": 1}, "study": study, **keys,
            "model": {"type": "equations", "ranges": "loops", "states": {"a": 1, "u" + cells: "(i + j)*1[m]"},
                      "derivatives": {"a": "-k*a/1[s]", "u" + cells: "-k*u[i][j]/1[s]"},
                      "define": {"w" + cells: "log(u[i][j]/1[m] - 1)"}}}


SWEEP = {"sweep": {"k": [1, 2, 0.5]}}
GRADIENT = {"sensitivity": {"of": "final.u[5][3]", "to": ["k", "states.u[5][3]"]}}
SAMPLE = {"replications": 5, "sample": {"k": {"uniform": {"min": 1, "max": 2}}}}


class Studies(CommandTest):
    def written(self, scenario, code=0):
        shown = self.simrun(self.save(scenario), "-o", "table.csv", "--summary", "summary.json", code=code).stderr
        return shown, self.read("table.csv"), self.read("summary.json")

    def as_if_named(self, scenario, code=0):
        """A study that has plots of its own names each element."""
        whole = self.written(scenario, code)
        column = whole[1].partition(",")[0]
        plots = [{"x": column, "y": column, "rows": "table"}]
        self.assertEqual(whole, self.written(changed(scenario, plots=plots), code))
        return json.loads(whole[2])["results"]

    def test_a_sweep_has_each_element(self):
        found = self.as_if_named(decay(SWEEP, expect={"final.u[6][2]": {"min": 0}, "final.u[7][1].max": {"max": 5}}))
        for row in csv.DictReader(self.read("table.csv").splitlines()):
            for i, j in ((i, j) for i in range(1, 9) for j in range(5)):
                self.assertAlmostEqual(float(row[f"final.u[{i}][{j}]"]), (i + j) * math.exp(-float(row["k"])), 7)
        self.assertAlmostEqual(found["final.u[4][4].min"], 8 * math.exp(-2), 7)
        self.assertEqual((found["final.u[4][4].max_member"], found["final.w[4][1].missing"]), (2, 1))

    def test_a_gradient(self):
        for method in ("forward", "adjoint", "differences"):
            with self.subTest(method):
                found = self.as_if_named(decay({"sensitivity": {**GRADIENT["sensitivity"], "method": method}}))
                self.assertAlmostEqual(found["d(final.u[5][3])/d(k)"], -8 / math.e, 5)
                self.assertAlmostEqual(found["final.u[6][3]"], 9 / math.e, 7)

    def test_kinds_of_study_and_choices_of_output(self):
        for study, output in ((SAMPLE, {}), ({**SWEEP, **GRADIENT}, {}),
                              (SWEEP, {"results": ["u", "final.w[5][1].max"]}),
                              (SWEEP, {"results": ["final.u[1]"], "columns": ["k", "final.u[4][2]"]}),
                              (GRADIENT, {"results": ["u[4..5][1]"], "units": {"u": "mm"}}),
                              (SWEEP, {"units": {"final.u[6][1]": "mm"}}),
                              ({**SAMPLE, "table": "bands"}, {"every": 0.5, "columns": ["u[4][2]"]}),
                              ({**SWEEP, "table": "trajectories"}, {"every": 0.5})):
            with self.subTest(study=study, output=output):
                self.as_if_named(decay(study, output=output))

    def test_members_of_other_sizes_and_one_that_fails(self):
        self.as_if_named(decay({"sweep": {"N": [8, 9]}}))
        found = self.as_if_named(decay({"sweep": {"k": {"from": 1, "to": 3, "count": 3}}}, "if(k == 2, 7, 8)"))
        self.assertEqual((found["final.u[7][2].missing"], found["final.u[8][2].missing"]), (0, 1))
        self.assertEqual(self.as_if_named(decay({"sweep": {"k": [1, -1e300]}}), 3)["final.u[6][2].missing"], 1)

    def test_shards_merge(self):
        _, table, summary = self.written(decay(SWEEP))
        for shard in "12":
            self.simrun("scenario.json", "--shard", shard + "/2", "-o", shard + ".shard")
        self.simrun("merge", "1.shard", "2.shard", "-o", "merged.csv", "--summary", "merged.json")
        self.assertEqual((self.read("merged.csv"), self.read("merged.json")), (table, summary))


if __name__ == "__main__":
    unittest.main()
