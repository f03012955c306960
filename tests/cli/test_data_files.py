"""Data files whose times are dates."""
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


if __name__ == "__main__":
    unittest.main()
