"""Units for people, and dates for map tools."""
import json
import unittest

from harness import CommandTest, changed

TURN = {"model": {"type": "equations", "states": {"angle": "0 deg", "T": "20 degC"},
                  "derivatives": {"angle": "30[deg/s]", "T": "2[K/s]"}},
        "time": {"stop": 1}, "measure": {"widest": {"max": "angle"}, "share": {"formula": "0.07"}}}
GPX = """<gpx><trk><trkseg><trkpt lat="1" lon="2"><time>2025-06-01T10:00:00Z</time></trkpt>
<trkpt lat="1.001" lon="2"><time>2025-06-01T10:01:00Z</time></trkpt></trkseg></trk></gpx>"""


class UnitsForPeople(CommandTest):
    def told(self, scenario, code=0):
        return " ".join(self.simrun(self.save(scenario), "-o", "table.csv", code=code).stderr.split())

    def test_a_result_takes_a_unit_and_the_summary_stays_in_si(self):
        scenario = changed(TURN, output={"units": {"widest": "deg", "T": "degC"}})
        self.assertIn("widest 30 deg", self.told(scenario))
        self.assertIn("final.T 22 degC", self.told(scenario))
        self.assertAlmostEqual(self.summary(self.save(scenario))["results"]["widest"], 0.5235987755983)

    def test_a_check_speaks_in_the_unit_that_it_was_written_in(self):
        told = self.told(changed(TURN, expect={"share": {"max": "5 %"},
                                               "final.T": {"near": "21 degC", "abs": "0.5 K"}}), 1)
        self.assertIn("share is 7 %, and should be at most 5 %", told)
        self.assertIn("final.T is 22 degC, and should be within 0.5 of 21 degC", told)

    def test_a_difference_of_temperatures_has_no_zero(self):
        told = self.told(changed(TURN, study={"variants": {"hot": {"states.T": "25 degC"}}},
                                 measure={"top": {"max": "T"}}, output={"units": {"hot.top": "degF"}}))
        self.assertIn("hot 80.6 degF +9 degF", told)

    def test_a_unit_for_nothing_or_of_another_kind_is_refused(self):
        self.assertIn("did you mean 'widest'", self.told(changed(TURN, output={"units": {"widst": "deg"}}), 2))
        self.assertIn("final.T is a temperature", self.told(changed(TURN, output={"units": {"final.T": "ft"}}), 2))


class Dates(CommandTest):
    def test_a_recording_keeps_its_date_unless_the_origin_gives_another(self):
        self.save(GPX, "walk.gpx")
        walk = self.save({"model": {"type": "actors", "actors": [{"name": "me", "file": "walk.gpx", "step": 60}]}})
        for more in ([], ["--set", "actors[0].start=9"]):
            self.assertIn("<time>2025-06-01T10:01:00Z", self.simrun(walk, "--format", "gpx", *more).stdout)
        moved = self.simrun(walk, "--format", "geojson", "--set", "time.origin=2030-01-02T03:00:00+01:00").stdout
        self.assertEqual(json.loads(moved)["features"][0]["properties"]["coordTimes"],
                         ["2030-01-02T02:00:00Z", "2030-01-02T02:01:00Z"])
        self.assertIn("expected a date", self.simrun(walk, "--set", "time.origin=Tuesday", code=2).stderr)


if __name__ == "__main__":
    unittest.main()
