"""Fixed steps of a stencil that are taken in blocks have the bits of those that are taken one by one."""
import random
import unittest

from harness import CommandTest, changed


def stencil(draw, size, method, steps):
    """Two coupled arrays, each of which reads some neighbours, round the ends or not."""
    def neighbour(array):
        index = f"i + {draw.choice((-3, -2, -1, 1, 2, 5))}"
        if draw.random() < 0.5:
            return f"{array}[mod({index}, {size})]"
        return f"if({index} >= 0 and {index} < {size}, {array}[{index}], 0.5)"

    cells = f"[i=0..{size - 1}]"
    rates = {own + cells: f"{neighbour(own)} + {neighbour(other)}*cos(i) - 2*{own}[i]" for own, other in ("uv", "vu")}
    return {"model": {"type": "equations", "states": {"u" + cells: "sin(i^2)", "v" + cells: 1}, "derivatives": rates},
            "integrator": {"method": method, "step": 0.01}, "time": {"stop": steps / 100}, "output": {"every": 0.77}}


class TemporalBlocking(CommandTest):
    def assert_as_one_by_one(self, scenario, code=0):
        """A measure looks at every step."""
        watched = changed(scenario, measure={"highest": {"max": "u[0]"}})
        found = []
        for each, threads in ((watched, "1"), (scenario, "1"), (scenario, "3")):
            summary = self.summary(self.save(each), "-o", "table.csv", "--threads", threads, code=code)
            found.append((self.read("table.csv"), summary.get("error"), summary["stats"]["steps"]))
        self.assertTrue(found[0] == found[1] == found[2])

    def test_generated_stencils(self):
        draw = random.Random(11)
        for size, method in ((4099, "euler"), (5122, "rk4"), (6145, "heun"), (4607, "euler"), (50_001, "euler")):
            with self.subTest(size=size, method=method):
                self.assert_as_one_by_one(stencil(draw, size, method, 200))

    def test_a_failure_is_found_at_its_own_step(self):
        scenario = stencil(random.Random(3), 5000, "euler", 300)
        scenario["model"]["derivatives"]["v[i=0..4999]"] = "v[i]^2*(i == 1234)"
        self.assert_as_one_by_one(scenario, code=3)


if __name__ == "__main__":
    unittest.main()
