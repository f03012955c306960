"""Three indices, long lags, ranges of measures, and the results that a summary keeps."""
import math
import unittest

from harness import CommandTest, changed

PULSES = {
    "model": {"type": "equations", "states": {"y[i=1..4]": 0}, "derivatives": {"y[i=1..4]": "(1 - i*t)*exp(-i*t)"}},
    "time": {"stop": 3},
    "measure": {"peak[i=1..4]": {"max": "y[i]"}},
}


class ThreeIndices(CommandTest):
    def test_each_element_is_its_own(self):
        cube = "u[i=0..1][j=-1..1][k=1..2]"
        model = {"type": "equations", "states": {cube: "100*i + 10*j + k"}, "derivatives": {cube: "-u[i][j][k]"}}
        results = self.summary(self.save({"model": model, "time": {"stop": 1}}))["results"]
        self.assertEqual(len(results), 13)
        self.assertAlmostEqual(results["final.u[1][-1][2]"], 92 / math.e, places=5)


class MeasureRanges(CommandTest):
    def test_subject_time_and_formula_read_the_index(self):
        more = {"at[i=1..4]": {"value": "y[i]", "at": "0.5*i"}, "scaled[i=1..4]": {"formula": "i*peak[i]"},
                "total": {"formula": "sum(i=1..4, scaled[i])"}}
        results = self.summary(self.save(changed(PULSES, measure=PULSES["measure"] | more)))["results"]
        for i in range(1, 5):
            self.assertAlmostEqual(results[f"peak[{i}]"], 1 / (math.e * i), places=7)
            self.assertAlmostEqual(results[f"at[{i}]"], 0.5 * i * math.exp(-0.5 * i * i), places=7)
        self.assertAlmostEqual(results["total"], 4 / math.e, places=7)

    def test_errors_name_the_element(self):
        for measure, message in [({"p[i=1..5]": {"max": "y[i]"}}, "for p[5], there is no y[5]"),
                                 ({"y[i=1..4]": {"max": "y[i]"}}, "already a column"),
                                 ({"p[i=2..1]": {"max": "t"}}, "the range is empty"),
                                 ({"p[i=1..2]": {"max": "t"}, "p[i=2..3]": {"min": "t"}}, "p[2] has two")]:
            self.assertIn(message, self.simrun(self.save(changed(PULSES, measure=measure)), code=2).stderr)


class LongLags(CommandTest):
    def test_each_element_reads_its_own_past(self):
        count, steps = 400, 130
        model = {"type": "recurrence", "steps": steps, "states": {f"x[i=1..{count}]": "i"},
                 "update": {f"x[i=1..{count}]": "x[i][n-100]/2 + x[i][n-30]/3 + x[i][n-10000]/7 + n"}}
        results = self.summary(self.save({"model": model}))["results"]
        for i in (1, 2, 3, count):
            x = [i]
            for n in range(steps):
                x.append(x[max(n - 100, 0)] / 2 + x[max(n - 30, 0)] / 3 + x[0] / 7 + n)
            self.assertAlmostEqual(results[f"final.x[{i}]"], x[-1], places=9)


class KeptResults(CommandTest):
    def kept(self, names, **more):
        return list(self.summary(self.save(changed(PULSES, output={"results": names}, **more)))["results"])

    def test_names_arrays_and_ranges(self):
        self.assertEqual(self.kept(["peak[2..3]", "final.t"]), ["final.t", "peak[2]", "peak[3]"])
        self.assertEqual(self.kept(["y"]), [f"final.y[{i}]" for i in range(1, 5)])
        self.assertEqual(self.kept([]), [])

    def test_a_result_that_is_left_out_is_still_checked(self):
        scenario = changed(PULSES, output={"results": ["final.t"]}, expect={"peak[1]": {"min": 1}})
        self.assertIn("peak[1]", self.simrun(self.save(scenario), code=1).stderr)

    def test_a_study_keeps_its_own(self):
        self.assertEqual(self.kept(["peak[1].max"], study={"sweep": {"time.stop": [2, 3]}}), ["peak[1].max"])

    def test_unknown_name(self):
        self.assertIn("did you mean 'peak'", self.simrun(self.save(changed(PULSES, output={"results": ["peek"]})),
                                                         code=2).stderr)


class Failures(CommandTest):
    def test_a_fixed_step_finds_an_element_that_is_not_finite_wherever_it_is(self):
        for k in (0, 5, 15, 31, 36):
            with self.subTest(k):
                name = self.save({"model": {"type": "equations", "states": {"x[i=0..36]": 0},
                                            "derivatives": {"x[i=0..36]": f"sqrt(if(i == {k}, 0.55, 2) - t)"}},
                                  "integrator": {"method": "adams_bashforth", "step": 0.1}, "time": {"stop": 1}})
                self.assertIn(f"x[{k}]", self.simrun(name, code=3).stderr)


if __name__ == "__main__":
    unittest.main()
