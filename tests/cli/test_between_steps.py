"""Rows, measures and events inside the steps of dop853, where a fast mode is hidden from its eigenvalue estimates."""
import math
import random
import unittest

from harness import CommandTest, changed

RATES = ("K*exp(-5*(1 + s))", "K*exp(6*t - 12)", "K*exp(-6*t)", "K/2*(1 + tanh(15*(t - 1)))", "K*exp(-(6*t - 7)^2)",
         "if(t > 1, K, 0.1)")
# In each of these y = 2 + s = 2 + sin(3*t), whatever k is.
LAG = {"y": "-k*(y - 2 - s) + 3*c"}, {}
CUBIC_LAG = {"y": "-k/12*(y^3 - (2 + s)^3) + 3*c"}, {}
# Its eigenvalues are k*(-1 +- i), so the diagonal of the Jacobian's square is 0.
SPIRAL = {"y": "-k*(y - 2 - s) + k*(z - 2 - c) + 3*c", "z": "-k*(y - 2 - s) - k*(z - 2 - c) - 3*s"}, {"z": 3}
UNDAMPED_SPRING = {"y": "u", "u": "-K^2/100*sinh(y - 2 - s) - 9*s"}, {"u": 3}


def follower(kind, rate, size=1000, others=0, ranges="unrolled"):
    derivatives, states = kind
    model = {"type": "equations", "states": {"s": 0, "c": 1, "y": 2, **states}, "define": {"k": rate},
             "derivatives": {"s": "3*c", "c": "-3*s", **derivatives}}
    if others:
        model["ranges"] = ranges
        model["states"][f"p[i=1..{others}]"] = 1
        model["derivatives"][f"p[i=1..{others}]"] = f"s - i/{others}*p[i]"
    return {"parameters": {"K": size}, "model": model, "integrator": {"method": "dop853"}, "time": {"stop": 2}}


class BetweenSteps(CommandTest):
    def check_rows(self, kinds, seeds, bound, **sizes):
        for seed in range(seeds):
            draw = random.Random(seed)
            scenario = follower(draw.choice(kinds), RATES[seed % len(RATES)], 10**draw.uniform(2.5, 3.5), **sizes)
            scenario["integrator"] = {"method": draw.choice(("dop853", "auto"))}
            table = self.simrun(self.save(changed(scenario, output={"every": 0.005, "columns": ["y"]}))).stdout
            rows = [[float(cell) for cell in line.split(",")] for line in table.splitlines()[1:]]
            self.assertEqual(len(rows), 401)
            with self.subTest(seed=seed):
                self.assertLess(max(abs(y - 2 - math.sin(3 * t)) for t, y in rows), bound)

    def test_rows_of_a_lag_among_many_states(self):
        self.check_rows((LAG, CUBIC_LAG), 18, 1e-5, others=40)

    def test_rows_of_a_lag_beside_loops(self):
        self.check_rows((LAG, CUBIC_LAG), 12, 3e-5, others=400, ranges="loops")

    def test_rows_of_a_spiral(self):
        self.check_rows((SPIRAL,), 12, 1e-5)

    def test_rows_of_a_nonlinear_spring_that_starts_without_ringing(self):
        self.check_rows((UNDAMPED_SPRING,), 12, 1e-5)

    def test_the_steps_do_not_depend_on_the_rows(self):
        name = self.save(follower(SPIRAL, RATES[0]))
        sparse, dense = (self.summary(name, "--set", f"output.every={every}", "-o", "rows.csv") for every in (2, 0.001))
        self.assertEqual((sparse["results"], sparse["stats"]), (dense["results"], dense["stats"]))

    def test_members_of_a_sweep_are_right_and_the_same_as_alone(self):
        off = {"name": "off", "when": "abs(y - 2 - s) > 1e-5"}
        measures = {"worst": {"max": "abs(y - 2 - s)"}, "area": {"integral": "y - s"}}
        for events, measure in (([off], {}), ([changed(off, stop=True)], {}), ([], measures)):
            scenario = follower(SPIRAL, RATES[0])
            scenario["model"]["events"] = events
            name = self.save(changed(scenario, measure=measure,
                                     study={"sweep": {"K": {"from": 100, "to": 3000, "count": 30}}}))
            table = self.simrun(name, "--threads", "1").stdout
            self.assertEqual(table, self.simrun(name, env={"SIMRUN_NO_LANES": "1"}).stdout)
            header, *lines = (line.split(",") for line in table.splitlines())
            self.assertEqual(len(lines), 30)
            for row in (dict(zip(header, line)) for line in lines):
                if events:
                    self.assertEqual(row["off.count"], "0")
                else:
                    self.assertLess(float(row["worst"]), 1e-5)
                    self.assertAlmostEqual(float(row["area"]), 4, delta=1e-6)


if __name__ == "__main__":
    unittest.main()
