"""What version 0.1.0 accepted or wrote keeps working. Never write the files in stored/ again: see stored/README.md."""
import csv
import json
import math
import shutil
import unittest
from pathlib import Path

from harness import CommandTest

STORED = Path(__file__).resolve().parent / "stored"


def rows_of(text):
    return list(csv.reader(text.splitlines()))


def agree(found, stored, tolerance):
    """Two cells or results, as numbers if both are numbers."""
    try:
        return math.isclose(float(found), float(stored), rel_tol=tolerance, abs_tol=tolerance / 100)
    except (TypeError, ValueError):
        return found == stored


class Version01(CommandTest):
    def assert_same_table(self, found, stored, tolerance, added=()):
        found, stored = rows_of(found), rows_of(stored.read_text())
        self.assertEqual(found[0][len(stored[0]):], list(added))
        found = [row[:len(row) - len(added)] for row in found]
        self.assertEqual(found[0], stored[0])
        self.assertEqual(len(found), len(stored))
        for new, old in zip(found[1:], stored[1:]):
            self.assertEqual([(name, a, b) for name, a, b in zip(stored[0], new, old, strict=True)
                              if not agree(a, b, tolerance)], [])

    def assert_keeps_summary(self, found, stored, tolerance):
        """It may have gained keys and results, but not lost or changed any."""
        stored = json.loads(stored.read_text())
        self.assertLessEqual(stored.keys(), found.keys())
        for key in ("stats", "provenance"):
            self.assertLessEqual(stored[key].keys(), found[key].keys())
        for key in ("status", "stop_reason"):
            self.assertEqual(found[key], stored[key])
        self.assertLessEqual(stored["units"].items(), found["units"].items())
        self.assertLessEqual(stored["results"].keys(), found["results"].keys())
        self.assertEqual({name: (found["results"][name], value) for name, value in stored["results"].items()
                          if not agree(found["results"][name], value, tolerance)}, {})
        self.assertEqual([(check["name"], check["passed"], list(check)) for check in found["checks"]],
                         [(check["name"], check["passed"], list(check)) for check in stored["checks"]])

    def check_folder(self, folder, count, tolerance):
        scenarios = sorted((STORED / folder).glob("*.json"))
        self.assertEqual(len(scenarios), count)
        for scenario in scenarios:
            with self.subTest(scenario.stem):
                log = scenario.with_suffix(".events")
                summary = self.summary(scenario, "-o", "table.csv", *(["--events", "log.csv"] if log.exists() else []))
                self.assert_same_table(self.read("table.csv"), scenario.with_suffix(".csv"), tolerance)
                self.assert_keeps_summary(summary, scenario.with_suffix(".summary"), tolerance)
                if log.exists():
                    added = ["lat", "lon", "alt"] if scenario.stem == "actors" else []
                    self.assert_same_table(self.read("log.csv"), log, tolerance, added)

    def test_each_model_keeps_its_keys_columns_and_results(self):
        """A better solver may move the last digits."""
        self.check_folder("models", 13, 1e-5)

    def test_a_seed_keeps_its_draws(self):
        """Only the rounding of a CPU with no fused multiply-add is allowed for."""
        self.check_folder("seeded", 10, 1e-12)

    def test_a_baseline_is_read_and_still_judges(self):
        self.simrun("test", STORED / "baseline/tea.json", "--strict")
        self.simrun(STORED / "baseline/tea.json", "--set", "lag=16 min", code=1)

    def test_shards_merge_with_each_other_and_give_the_stored_summary(self):
        summary = self.summary("merge", *(STORED / "study").glob("*.shard"), "-o", "table.csv")
        self.assertEqual(self.read("table.csv"), (STORED / "study/walks.csv").read_text())
        self.assert_keeps_summary(summary, STORED / "study/walks.summary", 1e-12)

    def test_a_study_resumes_from_the_middle(self):
        shutil.copy(STORED / "study/walks.resume", self.folder / "table.csv.resume")
        done = self.simrun(STORED / "study/walks.json", "--resume", "-o", "table.csv")
        self.assertIn("resuming from", done.stderr)
        self.assertEqual(self.read("table.csv"), (STORED / "study/walks.csv").read_text())


if __name__ == "__main__":
    unittest.main()
