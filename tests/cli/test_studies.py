"""A study gives the same bytes however it is run."""
import json
import re
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from harness import SANITIZED, SIMRUN, CommandTest, changed

MPI = Path(SIMRUN).with_name("simrun-mpi")
STORED = Path(__file__).resolve().parent / "stored"

# Some members blow up, and some turn stiff, so that they must leave their lanes.
MIXED = {
    "parameters": {"k": 1, "w": 1},
    "model": {"type": "equations", "states": {"x": 1, "v": 0},
              "derivatives": {"x": "v - k*x^2", "v": "sin(w*t) - x - exp(3*k)*v"}},
    "time": {"stop": 2.03},
    "expect": {"final.x": {"min": 0.2}},
    "study": {"sweep": {"k": {"from": -1, "to": 3, "count": 13}, "w": [1, 2, 3, 4, 5, 6, 7]}},
}
# Each member has absolute tolerances of its own: `z` starts as a high power of time, and `noise` is only rounding.
SCALED = {
    "parameters": {"size": 1, "k": 1},
    "model": {"type": "equations", "states": {"x": "size", "v": 0, "z": 0, "noise": 0},
              "derivatives": {"x": "v", "v": "-x", "z": "size*t^10/(1 + t^10) - k*z",
                              "noise": "0.3*(x + v) - 0.3*x - 0.3*v"}},
    "time": {"stop": 60},
    "study": {"sweep": {"size": [1e-20, 1e-15, 1e-6, 1, 1e6, 1e12], "k": [0, 1, 10, 30, 100, 1000]}},
}
NOISY = {
    "parameters": {"drift": 0},
    "model": {"type": "recurrence", "states": {"x": 0}, "update": {"x": "x + normal(drift, 1)"}, "steps": 5},
    "study": {"replications": 300, "sample": {"drift": {"normal": {"mean": 0, "sd": 1}}}},
}
STUDIES = {
    "adaptive": (MIXED, 3),
    "scaled": (SCALED, 0),
    "dopri5": (changed(MIXED, integrator={"method": "dopri5", "rtol": 1e-4}), 3),
    "fixed": (changed(MIXED, integrator={"method": "rk4", "step": 0.02}), 3),
    "precision": (changed(NOISY, study={**NOISY["study"], "precision": {"of": "final.x", "abs": 1}}), 0),
    "bands": (changed(NOISY, study={**NOISY["study"], "table": "bands"}), 0),
    "paired": (changed(NOISY, study={"variants": {"up": {"drift": 1}, "long": {"steps": 9}}, "replications": 20}), 0),
    "indices": (changed(NOISY, study={"sample": NOISY["study"]["sample"],
                                      "sobol_indices": {"of": "final.x", "samples": 50}}), 0),
    "worst": (changed(NOISY, study={"variants": {"long": {"steps": 9}}, "sweep": {"drift": [3, 9, 0, 5]}},
                      expect={"final.x": {"max": 10}}), 1),
}
OUTPUTS = ("-o", "table.csv", "--summary", "summary.json")


class StudyTest(CommandTest):
    def written(self):
        texts = self.read("table.csv"), self.read("summary.json")
        for name in ("table.csv", "summary.json"):
            (self.folder / name).unlink()
        return texts

    def output_of(self, *arguments, **options):
        self.simrun(*arguments, *OUTPUTS, **options)
        return self.written()

    def make_shards(self, count, *arguments):
        for i in range(1, count + 1):
            self.start("scenario.json", "--shard", f"{i}/{count}", "-o", f"{i}.shard", *arguments).wait()


class SameBytes(StudyTest):
    def test_for_any_threads_lanes_and_shards(self):
        for name, (scenario, code) in STUDIES.items():
            with self.subTest(name):
                self.save(scenario)
                alone = self.output_of("scenario.json", "--threads", "1", code=code, env={"SIMRUN_NO_LANES": "1"})
                for threads in "127":
                    self.assertEqual(self.output_of("scenario.json", "--threads", threads, code=code), alone)
                self.assertEqual(self.output_of("scenario.json", code=code, env={"SIMRUN_INTERPRET": "1"}), alone)
                self.make_shards(4)
                self.assertEqual(self.output_of("merge", "3.shard", "1.shard", "4.shard", "2.shard", code=code), alone)

    @unittest.skipIf(SANITIZED, "Open MPI leaks memory of its own")
    def test_from_mpi(self):
        launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", "3", MPI]
        for name in ("adaptive", "precision"):
            scenario, code = STUDIES[name]
            alone = self.output_of(self.save(scenario), code=code)
            done = subprocess.run([*launcher, "scenario.json", *OUTPUTS], cwd=self.folder, capture_output=True,
                                  stdin=subprocess.DEVNULL, text=True, timeout=100, check=False)
            self.assertEqual(done.returncode, code, done.stderr)
            self.assertEqual(self.written(), alone)

    def test_from_one_member_alone(self):
        header, *rows = (line.split(",") for line in self.simrun(self.save(NOISY)).stdout.splitlines())
        alone = self.simrun("scenario.json", "--member", "17").stdout.splitlines()
        self.assertEqual(alone[0], "n,x")
        self.assertEqual(alone[-1], "5," + rows[17][header.index("final.x")])
        self.assertIn("300", self.simrun("scenario.json", "--member", "300", code=2).stderr)

        whole = self.summary(self.save(STUDIES["paired"][0]))["results"]
        variant = self.summary("scenario.json", "--member", "2")["results"]
        self.assertEqual(variant["final.x.mean"], whole["long.final.x.mean"])
        worst = self.summary("scenario.json", "--member", f"2,{variant['final.x.max_member']}")["results"]
        self.assertEqual(worst["final.x"], whole["long.final.x.max"])


class Merging(StudyTest):
    def test_refuses_shards_that_do_not_make_a_whole(self):
        self.save(NOISY)
        self.make_shards(3, "--seed", "1")
        shutil.copy(self.folder / "2.shard", self.folder / "other.shard")
        self.make_shards(3)
        text = self.read("2.shard")
        self.save(text[:-30], "cut.shard")
        self.save(text.replace('"results": "4', '"results": "5', 1), "changed.shard")
        self.save(text.replace('"version": 1', '"version": 2', 1), "later.shard")
        self.save(re.sub('"path": "[^"]*"', '"path": ""', text, count=1), "unnamed.shard")
        cases = {"1.shard": "twice", "other.shard": "another scenario", "cut.shard": "cut short",
                 "changed.shard": "damaged", "unnamed.shard": "damaged in its first line",
                 "later.shard": "newer simrun", "scenario.json": "not written by"}
        for middle, message in cases.items():
            said = self.simrun("merge", "1.shard", middle, "3.shard", "-o", "all.csv", code=2).stderr
            self.assertIn(message, said)
        self.assertIn("2 is missing", self.simrun("merge", "1.shard", "3.shard", code=2).stderr)
        self.assertNotIn("all.csv", self.files())

    def test_reads_what_format_1_stored(self):
        table = self.simrun("merge", STORED / "format1.1.shard", STORED / "format1.2.shard", code=3).stdout
        self.assertEqual(table, (STORED / "format1.csv").read_text())
        shutil.copy(STORED / "format1.resume", self.folder / "table.csv.resume")
        self.assertEqual(self.output_of(STORED / "format1.json", "--resume", code=3)[0], table)


class Resuming(StudyTest):
    def setUp(self):
        super().setUp()
        self.save("t,u\n0,1\n1,2\n", "u.csv")
        self.save({"parameters": {"k": 1}, "time": {"stop": 100},
                   "integrator": {"method": "rk4", "step": 0.001},
                   "model": {"type": "equations", "states": {"x": 1}, "derivatives": {"x": "u - k*sin(x)"},
                             "inputs": {"u": {"file": "u.csv", "time": "t", "column": "u"}}},
                   "study": {"sweep": {"k": {"from": 1, "to": 2, "count": 160}}}})
        self.journal = self.folder / "table.csv.resume"

    def stop_midway(self, how):
        process = self.start("scenario.json", *OUTPUTS, "--threads", "1")
        while not self.journal.exists() or self.journal.read_bytes().count(b"\n") < 4:
            self.assertIsNone(process.poll())
            time.sleep(0.002)
        process.send_signal(how)
        return process.wait()

    def test_after_a_kill_in_mid_write(self):
        whole = self.output_of("scenario.json")
        self.stop_midway(signal.SIGKILL)
        kept = self.journal.read_bytes()[:-20]
        self.journal.write_bytes(kept)
        (self.folder / "watched").hardlink_to(self.journal)
        self.assertEqual(self.output_of("scenario.json", "--resume"), whole)
        self.assertFalse(self.journal.exists())
        after = (self.folder / "watched").read_bytes()
        self.assertTrue(after.startswith(kept[:kept.rindex(b"\n")]))
        self.assertEqual(sum(json.loads(line)["count"] for line in after.splitlines()[1:]), 160)

    def test_refuses_after_a_change(self):
        self.assertEqual(self.stop_midway(signal.SIGINT), -signal.SIGINT)
        self.assertEqual(json.loads(self.read("summary.json"))["status"], "interrupted")
        self.assertIn("scenario", self.simrun("scenario.json", *OUTPUTS, "--resume", "--seed", "2", code=2).stderr)
        self.save("t,u\n0,1\n1,3\n", "u.csv")
        self.assertIn("data file", self.simrun("scenario.json", *OUTPUTS, "--resume", code=2).stderr)
        self.assertTrue(self.journal.exists())


class Best(StudyTest):
    def test_is_a_scenario_that_gives_the_best_run(self):
        search = {"maximize": "range", "over": {"angle": {"min": "5 deg", "max": "85 deg"}}}
        self.save({"model": {"type": "projectile", "speed": 10, "angle": "20 deg"}, "study": {"optimize": search},
                   "expect": {"best.angle": {"near": "45 deg", "abs": 1e-5}}})
        found = self.summary("scenario.json", "--best", "best.json")
        self.assertEqual(self.summary("best.json", "--strict")["results"]["range"], found["results"]["range"])


if __name__ == "__main__":
    unittest.main()
