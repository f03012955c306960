"""examples/pendulum.cpp: a model written in C++ gets every command, flag and study."""
import json
import math
import unittest
from pathlib import Path

from harness import SIMRUN, CommandTest

EXAMPLE = str(Path(__file__).resolve().parents[2] / "examples/pendulum.json")
G = 9.80665
K = 1.685750354812596  # the complete elliptic integral of sin 30 deg


class UserModel(CommandTest):
    program = str(Path(SIMRUN).parent / "examples/pendulum")

    def study(self, study, **more):
        return self.save({"model": "pendulum", "time": {"stop": 1.5}, "study": study, **more})

    def test_is_listed_described_and_started_from(self):
        self.assertIn("pendulum", self.simrun("list").stdout)
        self.assertRegex(self.simrun("describe", "pendulum").stdout, r"(?s)length: a length.*top_speed \[m/s\]")
        self.assertIn('"restitution"', self.simrun("schema").stdout)
        self.simrun("-", "--strict", given=self.simrun("new", "pendulum").stdout)

    def test_takes_the_flags_of_a_run(self):
        self.simrun(EXAMPLE, "--strict", "--set", "L=2 m", "-o", "table.csv", "--events", "events.csv",
                    "--plot", "plot.svg", "--report", "report.html")
        self.assertIn("top_speed", json.dumps(self.summary(EXAMPLE, "--verify", "--strict")["verification"]))
        self.assertTrue(self.read("table.csv").startswith("t,angle,rate,height\n"))
        self.assertAlmostEqual(float(self.read("events.csv").split("\n")[1].split(",")[0]), K * math.sqrt(2 / 9.81), 6)
        self.assertIn("height", self.read("plot.svg"))
        self.assertIn("top_speed", self.read("report.html"))
        self.simrun("test", EXAMPLE)

    def test_checks_its_keys(self):
        faults = self.simrun(self.save({"model": {"type": "pendulum", "length": "1 kg", "restitution": 2, "gravty": 1},
                                        "time": {"stop": 1}}), code=2).stderr
        for words in ("must be a length", "must be from 0 to 1", "did you mean 'gravity'"):
            self.assertIn(words, faults)

    def test_is_swept_whole_or_in_shards(self):
        name = self.study({"sweep": {"length": [0.5, 1, 2, 4]}})
        whole = self.simrun(name).stdout
        for shard in "12":
            self.simrun(name, "--shard", f"{shard}/2", "-o", shard)
        self.assertEqual(self.simrun("merge", "1", "2").stdout, whole)
        self.assertAlmostEqual(self.summary(name, "--member", "2")["results"]["top_speed"], math.sqrt(2 * G), 6)

    def test_has_derivatives(self):
        for method in ("forward", "adjoint"):
            study = {"sensitivity": {"of": ["strike.first", "top_speed"], "to": ["length"], "method": method}}
            results = self.summary(self.study(study))["results"]
            self.assertAlmostEqual(results["d(strike.first)/d(length)"], K / math.sqrt(G) / 2, 5)
            self.assertAlmostEqual(results["d(top_speed)/d(length)"], math.sqrt(G) / 2, 5)

    def test_is_optimized(self):
        name = self.study({"optimize": {"minimize": "miss", "over": {"length": {"min": 0.1, "max": 4}}}},
                          measure={"miss": {"formula": "(top_speed - 4)^2"}})
        self.simrun(name, "--best", "best.json")
        self.assertEqual(json.loads(self.read("best.json"))["model"]["type"], "pendulum")
        self.assertAlmostEqual(self.summary("best.json")["results"]["top_speed"], 4, 4)


if __name__ == "__main__":
    unittest.main()
