"""Data files as scenarios name them."""
import json
import unittest

from harness import CommandTest


def two_inputs(first=None, second=None):
    inputs = {"u": {"file": "u.csv", "column": "u", **(first or {})},
              "v": {"file": "v.csv", "column": "v", **(second or {})}}
    return {"model": {"type": "equations", "inputs": inputs, "define": {"sum_of_both": "u + v"}},
            "time": {"stop": "1 h"}}


class Dates(CommandTest):
    def setUp(self):
        super().setUp()
        self.save("time,u\n2024-05-01 10:00,0\n2024-05-01 12:00,2\n", "u.csv")
        self.save("time,v\n2024-05-01 09:00,0\n2024-05-01 13:00,40\n", "v.csv")

    def test_files_that_start_apart_need_an_origin(self):
        self.assertIn("'origin'", self.simrun(self.save(two_inputs()), code=2).stderr)

    def test_an_origin_puts_them_in_step(self):
        ten = {"origin": "2024-05-01T10:00"}
        for scenario in [two_inputs(ten, ten), two_inputs(None, ten)]:
            self.assertAlmostEqual(self.summary(self.save(scenario))["results"]["final.sum_of_both"], 21)

    def test_dates_take_no_unit_and_an_origin_is_a_date(self):
        self.assertIn("holds dates", self.simrun(self.save(two_inputs({"units": {"time": "h"}})), code=2).stderr)
        self.assertIn("expected a date", self.simrun(self.save(two_inputs({"origin": "May"})), code=2).stderr)


class Columns(CommandTest):
    def area(self, text, study=None, **keys):
        self.save(text, "u.csv")
        model = {"type": "equations", "states": {"y": 0}, "derivatives": {"y": "u"},
                 "inputs": {"u": {"file": "u.csv", **keys}}}
        return self.save({"parameters": {"who": 2}, "model": model, "time": {"stop": 1}, **(study or {})})

    def test_positions_and_intervals_need_no_header(self):
        for text, keys in [("0,1\n500,3\n1000,2\n", {"time": 1, "column": 2, "units": {"1": "ms"}}),
                           ("0 1\n0.5 3\n1 2\n", {"column": 2}), ("1\n3\n2\n", {"sample_interval": "500 ms"})]:
            self.assertAlmostEqual(self.summary(self.area(text, **keys))["results"]["final.y"], 2.25)
        self.assertIn("positions", self.simrun(self.area("0,1\n1,2\n"), code=2).stderr)

    def test_a_sweep_can_pick_the_rows_and_the_guesses_are_noted_once(self):
        scenario = self.area("ID;t;u\n1;0;9,5\n2;0;1,5\n", {"study": {"sweep": {"who": [1, 2]}}}, where={"ID": "who"})
        rows = json.loads(self.simrun(scenario, "--format", "json").stdout)
        self.assertEqual([round(row["final.y"], 9) for row in rows], [9.5, 1.5])
        self.assertEqual(self.summary(scenario)["notes"], ["u.csv: the comma is taken as the decimal mark"])

    def test_a_logged_track_is_mended(self):
        self.save("time,x,y\n,0,0\n2024-01-01 10:00:00,0,0\n,30,0\n2024-01-01 10:00:40,30,10\n"
                  "2024-01-01 10:00:39,30,11\n", "log.csv")
        actors = [{"name": "a", "file": "log.csv", "step": 30}]
        scenario = self.save({"model": {"type": "actors", "frame": "local", "actors": actors}})
        rows = json.loads(self.simrun(scenario, "--format", "json").stdout)
        self.assertEqual([(row["t"], row["x"], row["y"]) for row in rows], [(0, 0, 0), (30, 30, 0), (40, 30, 10)])
        self.assertEqual([warning["code"] for warning in self.summary(scenario)["warnings"]], ["repeated_time"])


if __name__ == "__main__":
    unittest.main()
