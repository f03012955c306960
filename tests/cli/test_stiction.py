"""Dry friction on many bodies, which rest on their switches and do not slide. Values are closed forms."""
import csv
import math
import random
import unittest

from harness import CommandTest, changed


def blocks(count, stop, position, speed, force, **keys):
    cells = f"[i=0..{count - 1}]"
    model = {"type": "equations", "states": {"x" + cells: position, "v" + cells: speed},
             "derivatives": {"x" + cells: "v[i]", "v" + cells: force}, "define": {"grip" + cells: "sign(v[i])"}}
    return {"model": {**model, **keys.pop("model", {})}, "time": {"stop": stop}, "output": {"every": stop / 7}, **keys}


def resting_place(x, v, friction):
    """Of x'' = -x - friction*sign(x'), from v > 0. Each half swing is about a centre that the friction shifts."""
    x = math.hypot(x + friction, v) - friction
    while abs(x) > friction:
        x = math.copysign(2 * friction, x) - x
    return x


class Stiction(CommandTest):
    def results(self, scenario, *arguments):
        found = self.summary(self.save(scenario), *arguments)
        self.assertEqual(found["warnings"], [])
        return found["results"]

    def test_blocks_that_stick_in_turn_share_their_steps(self):
        found = self.summary(self.save(blocks(150, 2, 0, "(i + 1)/100", "-sign(v[i])")))
        self.assertLess(found["stats"]["steps"], 30)
        for i in range(150):
            self.assertEqual(found["results"][f"final.v[{i}]"], 0)
            self.assertAlmostEqual(found["results"][f"final.x[{i}]"], ((i + 1) / 100)**2 / 2, places=10)

    def test_springs_swing_until_they_are_too_weak(self):
        draw = random.Random(5)
        for count, method in ((16, "auto"), (40, "dopri5"), (26, "rodas5p")):
            with self.subTest(method):
                start, mu = ([draw.uniform(*bounds) for _ in range(count)] for bounds in ((-2, 2), (0.3, 0.9)))
                found = self.results(blocks(count, 20, "start[i]", 0.5, "-x[i] + mu[i]*sign(-v[i])",
                                            parameters={"start": start, "mu": mu}, integrator={"method": method}))
                for i in range(count):
                    x = resting_place(start[i], 0.5, mu[i])
                    self.assertEqual(found[f"final.v[{i}]"], 0)
                    self.assertAlmostEqual(found[f"final.x[{i}]"], x, places=5)
                    self.assertAlmostEqual(found[f"final.grip[{i}]"], -x / mu[i], places=5)

    def test_a_growing_force_releases_each_at_its_own_time(self):
        for side, integrator in ((1, {}), (-1, {}), (1, {"method": "rk4", "step": 0.1})):
            with self.subTest(side=side, integrator=integrator):
                force = f"{side}*t - (0.3 + i/17)*sign(v[i] - 2)"
                self.results(blocks(30, 1.5, 0, 2, force, integrator=integrator), "-o", "table.csv")
                for row in csv.DictReader(self.read("table.csv").splitlines()):
                    for i in range(30):
                        since = max(float(row["t"]) - (0.3 + i / 17), 0)
                        self.assertAlmostEqual(float(row[f"v[{i}]"]), 2 + side * since**2 / 2, delta=1e-9 * bool(since))

    def test_an_event_frees_a_block(self):
        kick = {"name": "kick", "at": 3, "set": {"v[4]": -1}}
        found = self.results(blocks(30, 6, 0, "i/20", "-sign(v[i])", model={"events": [kick]},
                                    measure={"stuck": {"first_time": "v[9] == 0"}}))
        self.assertAlmostEqual(found["final.x[4]"], 0.2**2 / 2 - 0.5, places=10)
        self.assertAlmostEqual(found["stuck"], 0.45, places=10)

    def test_friction_that_acts_on_another_body_still_slides(self):
        scenario = blocks(20, 3, 0, "(i + 1)/20", "0.25 - sign(v[i])")
        scenario["model"]["states"]["impulse"] = 0
        scenario["model"]["derivatives"]["impulse"] = "sign(v[7])"
        self.assertAlmostEqual(self.results(scenario)["final.impulse"], 0.4 + 0.25 * 3, places=10)

    def test_derivatives_pass_through_sticking(self):
        scenario = blocks(30, 4, 0, "(i + 1)/20", "-mu*sign(v[i])", parameters={"mu": 0.5})
        for method in ("forward", "adjoint"):
            with self.subTest(method):
                study = {"sensitivity": {"of": ["final.x[19]"], "to": ["mu"], "method": method}}
                found = self.results(changed(scenario, study=study))
                self.assertAlmostEqual(found["d(final.x[19])/d(mu)"], -2, places=7)


if __name__ == "__main__":
    unittest.main()
