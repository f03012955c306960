"""Input past a limit is refused, within a little memory and processor time."""
import resource
import unittest

from harness import HALVING, SANITIZED, CommandTest, changed

MIB = 1 << 20


def equations(**keys):
    return changed(HALVING, model={**HALVING["model"], **keys})


def crowd(model, count):
    return {"model": {"type": model, "box": {"min": [0, 0], "max": [1e9, 1e9]},
                      "bodies": [{"count": count, "radius": 1}]}, "time": {"stop": 1}}


class DuringARun(CommandTest):
    @unittest.skipIf(SANITIZED, "it would take minutes")
    def test_a_measure_with_too_many_breakpoints_in_a_step(self):
        scenario = changed(HALVING, measure={"area": {"integral": "floor(1e12*t)"}})
        self.assertIn("area would pass more than 1000000000 breakpoints",
                      self.simrun(self.save(scenario), code=3).stderr)

    @unittest.skipIf(SANITIZED, "it would take minutes")
    def test_a_trigger_with_too_many_breakpoints_in_a_step(self):
        model = {"type": "equations", "states": {"x": 1}, "derivatives": {"x": 1e12},
                 "events": [{"name": "negative", "when": "floor(x) - x > 0.5"}]}
        scenario = {"model": model, "integrator": {"method": "euler", "step": 0.1}, "time": {"stop": 1}}
        self.assertIn("not its floor", self.simrun(self.save(scenario), code=3).stderr)


class Refusals(CommandTest):
    def assert_refused(self, scenario, *words, memory=200 * MIB):
        def cap():
            # The address sanitizer reserves terabytes, and its build is many times slower.
            seconds = 100 if SANITIZED else 3
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
            if not SANITIZED:
                resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

        name = scenario if isinstance(scenario, str) and len(scenario) < 20 else self.save(scenario)
        message = self.simrun(name, "--threads", "1", code=2, preexec_fn=cap).stderr
        for word in words:
            self.assertIn(word, message)
        self.assertLess(len(message), 2000)

    def test_a_large_file(self):
        with open(self.folder / "large", "wb") as file:
            file.truncate(256 * MIB + 1)
        self.assert_refused("large", "256 MiB")
        self.assert_refused(equations(inputs={"u": {"file": "large", "column": "u"}}), "256 MiB")

    def test_a_file_without_end(self):
        self.assert_refused("/dev/zero", "256 MiB", memory=600 * MIB)

    def test_deep_nesting(self):
        self.assert_refused('{"title": ' + "[" * 100_000, "too deep", "64")
        for opening in ["(", "-", "2^", "sin("]:
            self.assert_refused(equations(derivatives={"x": opening * 100_000 + "x"}), "too deep", "200")
        self.assert_refused(changed(HALVING, output={"units": {"x": "(" * 100_000}}), "too deep")

    def test_many_values(self):
        self.assert_refused('{"parameters": {"a": [' + "1," * 5_000_000 + "1]}}", "limit of 5000000")

    def test_a_long_expression(self):
        self.assert_refused(equations(derivatives={"x": "x+" * 5_000_000 + "x"}), "limit of 10000000")

    def test_a_wide_table(self):
        self.save("," * 1_000_001, "u.csv")
        self.assert_refused(equations(inputs={"u": {"file": "u.csv", "column": "u"}}), "u.csv:1", "limit of 1000000")

    def test_a_long_chain_of_extends(self):
        self.save(HALVING, "0.json")
        for i in range(1, 34):
            self.save({"extends": f"{i - 1}.json"}, f"{i}.json")
        self.simrun("32.json")
        self.assert_refused("33.json", "limit of 32")

    def test_many_states(self):
        self.assert_refused(equations(states={"x[i=0..50000000]": 1}, derivatives={"x[i=0..50000000]": 0}), "limit")

    def test_a_long_sum(self):
        self.assert_refused(equations(derivatives={"x": "sum(j=0..100000000, j*x)"}), "limit")

    def test_many_steps(self):
        self.assert_refused(changed(HALVING, integrator={"method": "rk4", "step": 1e-9}), "max_steps")
        self.assert_refused({"model": {"type": "random_walk", "steps": 1e11}}, "steps")

    def test_many_rows(self):
        self.assert_refused(changed(HALVING, output={"every": 1e-10}), "limit")

    def test_many_firings(self):
        tick = {"name": "tick", "every": 1e-12, "set": {"x": 1}}
        self.assert_refused(changed(equations(events=[tick]), integrator="auto"), "1e10 times")

    def test_many_bodies(self):
        for model in ["balls", "particles"]:
            self.assert_refused(crowd(model, 1e9), "count")

    def test_many_members(self):
        self.assert_refused(changed(HALVING, study={"replications": 2e9}), "replications")
        axis = {"from": 1, "to": 2, "count": 100_000}
        self.assert_refused(changed(HALVING, study={"sweep": {"k": axis, "states.x": axis}}), "limit")


if __name__ == "__main__":
    unittest.main()
