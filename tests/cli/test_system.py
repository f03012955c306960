"""Shell habits, and systems that refuse things."""
import ctypes
import json
import os
import resource
import shutil
import signal
import sys
import time
import unittest

from harness import HALVING, HALVING_CSV, SANITIZED, SIMRUN, CommandTest, changed, counting

STAIRS = changed(HALVING, measure={"area": {"integral": "floor(1e12*t)"}}, expect={"area": {"min": 0}})
SWEEP = changed(HALVING, study={"sweep": {"k": {"from": 0, "to": 1, "count": 40}}})


class Signals(CommandTest):
    def start_writing(self, scenario, **options):
        """Returns once the output is open, and so signals are caught."""
        process = self.start(self.save(scenario), "-o", "a.csv", "--summary", "s.json", **options)
        while sum(name.startswith(".simrun") for name in self.files()) < 2:
            self.assertIsNone(process.poll())
            time.sleep(0.001)
        return process

    def assert_saved(self):
        self.assertEqual(json.loads(self.read("s.json"))["status"], "interrupted")
        self.assertEqual(self.files(), ["a.csv", "s.json", "scenario.json"])

    def test_a_hangup_or_a_repeated_termination_saves_the_output(self):
        for number in [signal.SIGHUP, signal.SIGTERM]:
            process = self.start_writing(counting(1e9), preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
            while process.poll() is None:
                process.send_signal(number)
                time.sleep(0.001)
            self.finish(process, -number)
            self.assert_saved()

    def test_a_measure_with_endless_pieces_can_be_stopped(self):
        for scenario in [STAIRS, changed(STAIRS, study={"sweep": {"k": [1, 2]}}, expect={})]:
            process = self.start_writing(scenario)
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            self.finish(process, -signal.SIGINT)
            self.assertEqual(json.loads(self.read("s.json"))["status"], "interrupted")

    def test_a_timeout_stops_it_and_endless_rows_and_a_slow_start(self):
        crowd = {"type": "balls", "box": {"min": [0, 0], "max": [1, 1]}, "bodies": {"count": 2e4, "radius": 0.0036}}
        for scenario in [STAIRS, changed(HALVING, output={"every": 1e-9}), {"model": crowd, "time": {"stop": 1e6}}]:
            self.assertIn("--timeout", self.simrun("test", self.save(scenario), "--timeout", "0.2", code=1).stdout)

    def test_a_second_ctrl_c_abandons_a_blocked_run_and_its_hidden_files(self):
        process = self.start(self.save(counting(1e9)), "--summary", "s.json", bufsize=0)
        process.stdout.read(1)
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(0.05)
        self.assertEqual(process.returncode, -signal.SIGINT)
        self.assertEqual([name for name in self.files() if name.startswith(".")], [])


class Streams(CommandTest):
    def test_with_standard_output_closed_the_table_goes_in_no_other_file(self):
        self.simrun(self.save(HALVING), "--summary", self.save("old", "s.json"), preexec_fn=lambda: os.close(1), code=4)
        self.assertEqual(self.read("s.json"), "old")

    def test_a_redirection_counts_as_a_file(self):
        with open(self.folder / self.save(HALVING)) as scenario:
            self.finish(self.start("-", "-o", "scenario.json", stdin=scenario), 2)
        self.assertEqual(json.loads(self.read("scenario.json")), HALVING)
        with open(self.folder / "both", "w") as both:
            self.simrun("scenario.json", "--summary", "both", stdout=both, code=2)

    @unittest.skipUnless(os.path.exists(SIMRUN + "-mpi") and not SANITIZED, "needs simrun-mpi, which leaks")
    def test_mpirun_is_not_taken_for_a_terminal(self):
        wanted = self.simrun(self.save(SWEEP)).stdout
        self.program = "mpirun"
        done = self.simrun("--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", "3",
                           SIMRUN + "-mpi", "scenario.json")
        self.assertEqual(done.stdout, wanted)

    def test_control_characters_do_not_reach_a_terminal(self):
        named = changed(HALVING, title="a\x1b[2J", study={"variants": {"a\x9b2J": {"k": 2}, "plain": {"k": 3}}})
        process, screen = self.start_on_terminal("stdout", self.save(named))
        shown = os.read(screen, 4096).decode() + self.finish(process).stderr
        self.assertIn("2J", shown)
        self.assertNotRegex(shown, "[\x1b\x9b]")


class Options(CommandTest):
    def test_an_empty_seed_is_refused(self):
        self.assertIn("--seed", self.simrun(self.save(HALVING), "--seed", "", code=2).stderr)

    def test_those_before_a_command_are_heeded_or_refused(self):
        resolved = self.simrun("--set", "k=7", "check", self.save(HALVING), "--set", "time.stop=9", "--resolved").stdout
        self.assertEqual((json.loads(resolved)["parameters"]["k"], json.loads(resolved)["time"]["stop"]), (7, 9))
        self.assertIn("'-o'", self.simrun("-o", "check", "check", "scenario.json", code=2).stderr)

    def test_an_extension_that_names_no_format_is_warned_of(self):
        self.assertIn("CSV", self.simrun(self.save(HALVING), "-o", "x.kml", "--strict", code=1).stderr)
        self.simrun("scenario.json", "-o", "x.txt", "--strict")
        self.simrun("scenario.json", "-o", "x.kml", "--format", "csv", "--strict")

    def test_verbose_names_the_back_end(self):
        self.assertIn("the interpreter", self.simrun(self.save(HALVING), "-v", env={"SIMRUN_INTERPRET": "1"}).stderr)

    def test_hopeless_sizes_are_refused_at_once(self):
        halved = changed(HALVING, study={"convergence": {"halvings": 30}})
        self.assertIn("halvings", self.simrun(self.save(halved), code=2).stderr)
        crowd = {"model": {"type": "balls", "box": {"min": [0, 0], "max": [9, 9]}, "bodies": [{"count": 9e6}] * 2},
                 "time": {"stop": 1}}
        self.assertIn("the limit", self.simrun(self.save(crowd), code=2).stderr)


class Restrictions(CommandTest):
    def as_ordinary_user(self):
        """Options for a process that permissions and limits apply to, as they do not to root."""
        if os.geteuid() != 0:
            return {}
        self.folder.chmod(0o755)
        self.program = shutil.copy(SIMRUN, self.folder)
        return {"user": 65534, "group": 65534, "extra_groups": []}

    def test_a_writable_file_in_a_read_only_folder_is_overwritten(self):
        (self.folder / self.save("old" * 100, "fixed/a.csv")).chmod(0o666)
        (self.folder / "fixed").chmod(0o555)
        self.addCleanup((self.folder / "fixed").chmod, 0o755)
        user = self.as_ordinary_user()
        self.simrun(self.save(HALVING), "-o", "fixed/a.csv", **user)
        self.assertEqual(self.read("fixed/a.csv"), HALVING_CSV)
        self.simrun(self.save(SWEEP), "-o", "fixed/a.csv", **user)
        self.assertEqual(len(self.read("fixed/a.csv").splitlines()), 41)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_a_replaced_file_keeps_its_owner(self):
        os.chown(self.folder / self.save("old", "a.csv"), 1234, 4321)
        self.simrun(self.save(HALVING), "-o", "a.csv")
        status = (self.folder / "a.csv").stat()
        self.assertEqual((status.st_uid, status.st_gid, self.read("a.csv")), (1234, 4321, HALVING_CSV))

    @unittest.skipUnless(sys.platform == "linux", "uses prctl")
    def test_the_back_end_is_the_same_where_writable_code_is_refused(self):
        prctl, set_mdwe, get_mdwe = ctypes.CDLL(None).prctl, 65, 66
        if prctl(get_mdwe, 0, 0, 0, 0) < 0:
            self.skipTest("needs Linux 6.3")
        usual = self.simrun(self.save(HALVING), "-v")
        hardened = self.simrun("scenario.json", "-v", preexec_fn=lambda: prctl(set_mdwe, 1, 0, 0, 0))
        self.assertEqual(hardened.stdout, HALVING_CSV)
        self.assertIn("back end", usual.stderr.splitlines()[-1])
        self.assertEqual(hardened.stderr.splitlines()[-1], usual.stderr.splitlines()[-1])

    @unittest.skipIf(SANITIZED, "the leak checker needs a thread")
    def test_a_study_goes_on_with_the_threads_that_it_is_given(self):
        wanted = self.simrun(self.save(SWEEP)).stdout
        user = self.as_ordinary_user()
        for most in [1, 2, 5]:
            done = self.simrun("scenario.json", "--threads", "16", **user,
                               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NPROC, (most, most)))
            self.assertEqual(done.stdout, wanted)


if __name__ == "__main__":
    unittest.main()
