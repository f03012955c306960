"""Running a scenario: tables, summaries, options and exit codes."""
import json
import unittest

from harness import EXAMPLES, HALVING, HALVING_CSV, SANITIZED, CommandTest, changed, counting

ROWS = [{"t": 0, "x": 8}, {"t": 0.5, "x": 4}, {"t": 1, "x": 2}, {"t": 1.5, "x": 1}]
LORENZ = {
    "model": {"type": "equations", "states": {"x": 1, "y": 1, "z": 1},
              "derivatives": {"x": "10*(y - x)", "y": "x*(28 - z) - y", "z": "x*y - 8/3*z + sin(t)"}},
    "time": {"stop": 10},
    "output": {"every": 0.25},
    "measure": {"top": {"max": "z"}, "level": {"rms": "x"}},
}


class Tables(CommandTest):
    def test_only_the_table_goes_to_standard_output(self):
        done = self.simrun(self.save(HALVING))
        self.assertEqual(done.stdout, HALVING_CSV)
        self.assertIn("final.x", done.stderr)

    def test_quiet_leaves_standard_error_empty(self):
        self.assertEqual(self.simrun(self.save(HALVING), "--quiet").stderr, "")

    def test_the_extension_picks_the_format(self):
        for name in ("a.csv", "a.tsv", "a.json", "a.jsonl"):
            self.assertEqual(self.simrun(self.save(HALVING), "-o", name).stdout, "")
        self.assertEqual(self.read("a.csv"), HALVING_CSV)
        self.assertEqual(self.read("a.tsv"), HALVING_CSV.replace(",", "\t"))
        self.assertEqual(json.loads(self.read("a.json")), ROWS)
        self.assertEqual([json.loads(line) for line in self.read("a.jsonl").splitlines()], ROWS)

    def test_format_overrides_the_extension(self):
        self.simrun(self.save(HALVING), "-o", "a.csv", "--format", "JSON")
        self.assertEqual(json.loads(self.read("a.csv")), ROWS)

    def test_a_scenario_comes_from_standard_input(self):
        self.assertEqual(self.simrun("-", given=json.dumps(HALVING)).stdout, HALVING_CSV)
        self.assertIn("<stdin>:2:", self.simrun("-", given="{\n?", code=2).stderr)

    def test_files_that_a_scenario_names_are_beside_it(self):
        self.simrun(self.save(changed(HALVING, output={"table": "a.csv", "summary": "a.json"}), "sub/scenario.json"))
        self.assertEqual(self.read("sub/a.csv"), HALVING_CSV)
        self.assertEqual(json.loads(self.read("sub/a.json"))["status"], "complete")

    def test_the_event_log_has_a_row_for_each_event(self):
        ball = {"model": {"type": "bouncing_ball", "height": 1, "gravity": 2, "restitution": 0.5, "bounces": 3}}
        self.simrun(self.save(ball), "--events", "events.json")
        self.assertEqual([round(row["t"], 12) for row in json.loads(self.read("events.json"))], [1, 2, 2.5])

    @unittest.skipIf(SANITIZED, "the sanitizers have memory of their own")
    def test_a_long_table_needs_little_memory(self):
        process = self.start(self.save(counting(5_000_000)))
        for _ in range(60):
            self.assertEqual(len(process.stdout.read(1 << 20)), 1 << 20)
        with open(f"/proc/{process.pid}/status") as status:
            peak_kib = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        self.assertLess(peak_kib * 1024, 30e6)


class Summaries(CommandTest):
    def test_the_summary_has_the_documented_keys(self):
        summary = self.summary(self.save(HALVING), "--seed", "7", "--set", "k=-2")
        self.assertEqual((summary["status"], summary["stop_reason"]), ("complete", "stop_time"))
        self.assertEqual(summary["results"], {"final.t": 1.5, "final.x": 64})
        self.assertEqual(summary["units"], {"final.t": "s"})
        self.assertEqual((summary["warnings"], summary["checks"]), ([], []))
        self.assertEqual(summary["stats"]["steps"], 3)
        self.assertEqual(summary["provenance"]["seed"], 7)
        self.assertEqual(self.simrun("--version").stdout, f"simrun {summary['provenance']['simrun']}\n")

    def outputs(self, *arguments, **options):
        return self.simrun(*arguments, "--summary", "summary.json", **options).stdout, self.read("summary.json")

    def test_the_same_input_gives_the_same_bytes(self):
        self.assertEqual(self.outputs(self.save(LORENZ)), self.outputs(self.save(LORENZ)))

    def test_the_interpreter_gives_the_same_bytes_by_every_kind_of_method(self):
        fixed = [{"method": name, "step": 0.005} for name in ("euler", "rk4", "adams_bashforth", "backward_euler")]
        for integrator in fixed + ["auto", "dopri5", "dop853", "rodas5p", "radau5"]:
            with self.subTest(integrator):
                name = self.save(changed(LORENZ, integrator=integrator))
                self.assertEqual(self.outputs(name), self.outputs(name, env={"SIMRUN_INTERPRET": "1"}))

    @unittest.skipIf(SANITIZED, "the other tests put the interpreter under the sanitizers")
    def test_the_interpreter_gives_the_same_results_for_the_examples(self):
        # These take 28,000 steps for each car. The derby's other examples have the same equations.
        slow = {"published.json", "what_each_term_costs.json"}
        for path in (path for path in EXAMPLES if path.name not in slow):
            with self.subTest(path.name):
                self.assertEqual(self.summary(path), self.summary(path, env={"SIMRUN_INTERPRET": "1"}))


class ExitCodes(CommandTest):
    def test_a_failed_check_is_1(self):
        name = self.save(changed(HALVING, expect={"final.x": {"near": 2, "abs": 0.5}, "final.t": {"min": 1}}))
        done = self.simrun(name, "--quiet", code=1)
        self.assertEqual(done.stdout, HALVING_CSV)
        self.assertIn("final.x", done.stderr)
        self.assertEqual([check["passed"] for check in self.summary(name, code=1)["checks"]], [False, True])

    def test_a_warning_is_1_only_under_strict(self):
        arguments = (self.save(changed(HALVING, time={"stop": "1 min"})), "--set", "time.stop=2")
        self.assertEqual(self.simrun(*arguments).stderr.count("bare_number"), 1)
        self.simrun(*arguments, "--strict", code=1)

    def test_a_bad_command_line_is_2(self):
        name = self.save(HALVING)
        for arguments, words in [
            ([], "no scenario"),
            (["absent.json"], "absent.json"),
            (["chekc", name], "'check'"),
            ([name, "--sumary", "a.json"], "'--summary'"),
            ([name, "--set", "k"], "PATH=VALUE"),
            ([name, "--set", "k=5", "oz"], "quotes"),
            ([name, "--seed", "-1"], "seed"),
            ([name, "--format", "xml"], "csv"),
            ([name, "-o", name], "would replace"),
            ([name, "-o", "a.json", "--summary", "./a.json"], "own file"),
        ]:
            with self.subTest(arguments):
                done = self.simrun(*arguments, code=2)
                self.assertEqual(done.stdout, "")
                self.assertIn(words, done.stderr)
        self.assertEqual(self.files(), [name])

    def test_a_failed_run_is_3_and_keeps_its_rows_and_summary(self):
        done = self.simrun(self.save(HALVING), "--set", "derivatives.x=sqrt(0.5 - t)*0.5 - 8", "--summary", "s.json",
                           "-o", "a.json", code=3)
        self.assertEqual([row["t"] for row in json.loads(self.read("a.json"))], [0, 0.5, 1])
        summary = json.loads(self.read("s.json"))
        self.assertEqual(summary["status"], "failed")
        self.assertIn(summary["error"], done.stderr)


if __name__ == "__main__":
    unittest.main()
