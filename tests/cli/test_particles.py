"""Particles give the same bytes however the work is shared out, and whatever registers do it."""
import unittest

from harness import CommandTest

MIXTURE = {
    "model": {
        "type": "particles",
        "box": {"min": [0, 0, 0], "max": [12, 12, 12], "periodic": [True, True, False]},
        "bodies": [{"count": 1100, "lattice": "fcc", "kT": 2, "radius": 0.52, "mass": "1 + 0.5*mod(i, 3)",
                    "charge": "2*mod(i, 2) - 1"}],
        "forces": [
            {"type": "lennard_jones", "cutoff": 2},
            {"type": "contact", "stiffness": 100, "damping": 0.1},
            {"type": "coulomb", "constant": 0.1},
            {"type": "springs", "pairs": {"within": 2}, "stiffness": 1, "damping": 0.1},
            {"type": "pair", "force": "a.mass*exp(-r)*b.mass", "cutoff": 1.5},
        ],
    },
    "integrator": {"method": "semi_implicit_euler", "step": 0.005},
    "time": {"stop": 0.06},
    "output": {"at": [0.0321, 0.06], "columns": ["x", "vz", "energy"]},
}


class Repeatability(CommandTest):
    def test_threads_and_registers_change_nothing(self):
        name = self.save(MIXTURE)
        first = self.simrun(name, "--threads", "1").stdout
        self.assertEqual(first.count("\n"), 1 + 2 * 1100)
        self.assertEqual(self.simrun(name, "--threads", "3").stdout, first)
        self.assertEqual(self.simrun(name, "--threads", "2", env={"SIMRUN_INTERPRET": "1"}).stdout, first)


if __name__ == "__main__":
    unittest.main()
