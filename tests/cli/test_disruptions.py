"""Closed pipes, full disks and signals."""
import json
import os
import resource
import signal
import time
import unittest

from harness import HALVING, CommandTest, changed, counting

LONG = counting(1e9)


class ClosedPipes(CommandTest):
    def head(self, *arguments, code=0):
        process = self.start(*arguments)
        self.assertEqual(process.stdout.readline(), b"t,x\n")
        process.stdout.close()
        self.assertEqual(process.wait(timeout=120), code)
        return process.stderr.read()

    def test_the_run_ends_quietly(self):
        self.assertEqual(self.head(self.save(LONG)), b"")

    def test_a_summary_file_is_still_completed(self):
        self.head(self.save(counting(200_000)), "--summary", "s.json")
        self.assertEqual(json.loads(self.read("s.json"))["results"]["final.x"], 400_000)

    def test_a_check_still_fails(self):
        self.assertIn(b"final.x", self.head(self.save(counting(200_000, expect={"final.x": {"max": 1}})), code=1))


class FailedWrites(CommandTest):
    @unittest.skipUnless(os.path.exists("/dev/full"), "needs a device that is always full")
    def test_a_full_disk_is_4(self):
        for scenario, option in [(HALVING, "-o"), (LONG, "-o"), (HALVING, "--summary")]:
            self.assertIn("No space left", self.simrun(self.save(scenario), option, "/dev/full", code=4).stderr)
        with open("/dev/full", "w") as full:
            self.simrun(self.save(HALVING), stdout=full, code=4)
            self.simrun("schema", stdout=full, code=4)

    def test_a_missing_folder_is_4_before_anything_runs(self):
        done = self.simrun(self.save(HALVING), "--summary", "absent/s.json", code=4)
        self.assertEqual(done.stdout, "")
        self.assertIn("absent/s.json", done.stderr)

    def assert_old_outputs_survive(self, scenario, **options):
        self.simrun(self.save(scenario), "-o", self.save("old", "a.csv"), "--summary", self.save("old", "s.json"),
                    **options)
        self.assertEqual((self.read("a.csv"), self.read("s.json")), ("old", "old"))
        self.assertEqual(self.files(), ["a.csv", "s.json", "scenario.json"])

    def test_an_invalid_scenario_touches_no_output(self):
        self.assert_old_outputs_survive(changed(HALVING, time={"stop": "1 kg"}), code=2)

    def test_a_write_that_fails_midway_replaces_nothing(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

        self.assert_old_outputs_survive(LONG, code=4, preexec_fn=limit_file_size)


class Signals(CommandTest):
    def test_a_piped_table_ends_with_a_whole_row(self):
        for number, code in [(signal.SIGINT, 130), (signal.SIGTERM, 143)]:
            with self.subTest(number):
                process = self.start(self.save(LONG), "--summary", "s.json", bufsize=0)
                first = process.stdout.read(1).decode()
                process.send_signal(number)
                header, *rows = (first + self.finish(process, code).stdout).splitlines(keepends=True)
                self.assertEqual(header, "t,x\n")
                self.assertEqual([(k, row) for k, row in enumerate(rows) if row != f"{k},{2 * k}\n"][:3], [])
                summary = json.loads(self.read("s.json"))
                self.assertEqual(summary["status"], "interrupted")
                self.assertGreaterEqual(summary["results"]["final.t"], len(rows) - 1)

    def start_writing(self, name):
        process = self.start(self.save(LONG), "-o", self.save("old", name))
        while not any(path.stat().st_size > 10_000 for path in self.folder.iterdir()):
            self.assertIsNone(process.poll())
            time.sleep(0.001)
        return process

    def test_a_json_table_is_closed_and_kept(self):
        process = self.start_writing("a.json")
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        rows = json.loads(self.read("a.json"))
        self.assertEqual(rows[-1], {"t": len(rows) - 1, "x": 2 * (len(rows) - 1)})
        self.assertEqual(self.files(), ["a.json", "scenario.json"])

    def test_a_killed_run_leaves_the_old_table(self):
        process = self.start_writing("a.csv")
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.assertEqual(self.read("a.csv"), "old")


if __name__ == "__main__":
    unittest.main()
