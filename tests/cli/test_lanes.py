"""Members in SIMD lanes, against the same members run alone."""
import json
import math
import os
import random
import re
import statistics
import unittest

from harness import CommandTest, changed

# For a longer search, set these in the environment.
FIRST_SEED = int(os.environ.get("SIMRUN_LANES_SEED", "0"))
MODELS = int(os.environ.get("SIMRUN_LANES_MODELS", "40"))

FORCES = (
    "-c*v", "-c*v*abs(v)", "-0.3*a*sign(v)", "clamp(3*(a - x), -1, 1)", "a*sin(3*t)", "-x^3", "-gain(x)", "a*push",
    "if(x > a/2, -2*v, 0.1)", "if(on == 1, a, -a)", "exp(-((t - 1)/0.05)^2)", "-max(0, x - 0.5)*20", "0.1*floor(2*x)",
    "-sqrt(x + 1.2)", "a*x^2", "-z", "if(t > a, 1, 0)", "1/(2.5 + x)", "if(mod(t, 1) < 0.5, a, 0)",
)
THIRD_STATES = ("0", "x - z", "-1000*a*(z - x^2)", "if(z > 0.2, -1, c)", "v^2")
CONDITIONS = (
    "x < -0.3", "x > a", "x^2 + v^2 < 0.3*a", "sin(9*x + t) > 0.9999", "abs(x - 0.2) < 0.002", "x > 100",
    "sqrt(x + 0.5) < 0.3", "hypot(x, v) > 1.1", "atan2(v, x) > 3", "t > a and v > 0", "x/(v + 2) < -0.1", "on > 0.5",
    "exp(-(40*(x - 0.4))^2) > 0.5", "z >= 0.25", "(x + 1e9) - 1e9 <= 0", "log(x + 0.9) < -1",
)
ACTIONS = ({"set": {"v": "-0.7*v"}}, {"set": {"on": "1 - on"}}, {"stop": True}, {},
           {"set": {"z": "z + normal(0, 0.1)"}}, {"set": {"x": "x/2"}, "after": "c"})
MEASURES = (
    {"max": "x"}, {"time_of_min": "v", "from": 1.5}, {"value": "x*v", "at": 1.3}, {"value": "x", "at": 1},
    {"integral": "abs(x)", "from": 0.5, "to": 0.75}, {"last_time": "abs(x) > 0.2"}, {"first_time": "v > 0", "to": 1},
    {"rms": "z", "from": 2}, {"min": "v - x^2"}, {"time_of_max": "1 - exp(-20*t) + z"}, {"max": "min(x, 0.3)"},
    {"integral": "t*abs(x - 0.1)"}, {"mean": "x*v/a"}, {"mean": "sin(x)"}, {"first_time": "x < 0 and v > 0"},
    {"last_time": "x > 0.1 or on == 1", "to": 2.5}, {"max": "sqrt(x + 0.6)"}, {"max": "floor(3*tanh(x)) + v"},
    {"integral": "if(x > 0, push, gain(x))"}, {"last_time": "v > 0"}, {"time_of_max": "z"},
)
ADAPTIVE = ({"method": "auto"}, {"method": "auto", "rtol": 1e-4}, {"method": "dopri5", "rtol": 1e-6},
            {"method": "dop853", "max_step": 0.2}, {"method": "rodas5p", "rtol": 1e-5})
FIXED = ({"method": "rk4", "step": 0.01}, {"method": "rk4", "step": 0.05}, {"method": "euler", "step": 0.005},
         {"method": "heun", "step": "1/128"}, {"method": "midpoint", "step": 0.02},
         {"method": "rk4", "step": 0.01, "locate_events": False},
         {"method": "euler_maruyama", "step": 0.01}, {"method": "milstein", "step": 0.004})
NOISES = ({"v": "0.2*a"}, {"v": "0.3*v", "z": "c*sqrt(1 + z^2)"}, {"x": "0.1*abs(x)"},
          {"v": {"W": "0.2*a", "B": 0.1}, "z": {"B": "c"}},
          {"x": {"W": "0.1*x"}, "v": {"W": "0.3*v"}, "z": "a*sqrt(z)"})
STUDY_TABLES = ({}, {}, {}, {}, {"table": "trajectories"}, {"replications": 3})


def generated_event(draw, name):
    trigger = draw.choice(({"when": draw.choice(CONDITIONS)},) * 3 +
                          ({"crosses": "x - a/3"}, {"every": "c + 0.2"}, {"at": ["a", 2]}))
    return {"name": name, **trigger, **draw.choice(ACTIONS)}


def generated_study(seed):
    """An oscillator with some switches, tables, events and measures. Some members fail, slide or turn stiff."""
    draw = random.Random(seed)
    integrator = {**draw.choice(FIXED if seed % 2 else ADAPTIVE), "max_steps": 2000}
    sweep = {"a": [round(draw.uniform(0.1, 2), 3) for _ in range(draw.randint(3, 20))], "c": [0, draw.random()]}
    stop = draw.choice((3, 2.345, 4))
    extra = draw.choice(({}, {"time.stop": [stop, 1.7]}, {"model.states.x": [0.9, 0]},
                         {"integrator.rtol": [1e-3, 1e-7]} if "step" not in integrator else {}))
    forces = draw.sample(FORCES, draw.randint(0, 3))
    events = [generated_event(draw, f"e{k}") for k in range(draw.randint(0, 3))]
    noise = {"noise": draw.choice(NOISES)} if integrator["method"] in ("euler_maruyama", "milstein") else {}
    table = draw.choice(STUDY_TABLES)
    return {
        **({"output": draw.choice(({"every": 0.4}, {}))} if "table" in table else {}),
        "parameters": {"a": 1, "c": 0.5},
        "tables": {"gain": {"axes": [[-1, 0, 0.3, 1]], "values": [-2, 0, 0.1, 1],
                            "interpolate": draw.choice(("linear", "cubic"))}},
        "model": {
            "type": "equations", "states": {"x": 1, "v": "a - 1", "z": 0, "on": 0},
            "inputs": {"push": {"points": [[0, 0], [0.7, 1], [1.9, -1]],
                                "interpolate": draw.choice(("hold", "linear"))}},
            "derivatives": {"x": "v", "v": " + ".join(["-2*x - 0.1*c*v", *forces]), "z": draw.choice(THIRD_STATES),
                            "on": "0"},
            "events": events, "nonnegative": ["z"] if draw.random() < (0.5 if noise else 0.1) else [], **noise,
        },
        "integrator": integrator,
        "time": {"stop": stop},
        "measure": {f"m{k}": measure for k, measure in enumerate(draw.sample(MEASURES, draw.choice((0, 1, 2, 4))))},
        "study": {"sweep": {**sweep, **extra} if draw.random() < 0.5 else {**extra, **sweep}, **table},
    }


def generated_terminal_study(seed):
    """Smooth equations whose events only end the run. Some members start on a bound, or reach two at once."""
    draw = random.Random(seed)
    forces = draw.sample(("-c*v", "a*sin(3*t)", "-x^3", "a*x^2", "-z", "-sqrt(x + 1.2)"), draw.randint(0, 2))
    triggers = [*({"when": condition} for condition in (*CONDITIONS, "v < 0", "v >= 0", "x >= 1", "z > 0", "t >= a",
                                                        "t > 2", "x == 0", "2*x < -0.6", "abs(x) > 1.2")),
                {"crosses": "x - a/3"}, {"crosses": "v"}, {"crosses": "x - 1"}, {"crosses": "t - c"}]
    events = [{"name": f"e{k}", **draw.choice(triggers), "stop": True} for k in range(draw.randint(1, 3))]
    return {
        "parameters": {"a": 1, "c": 0.5},
        "model": {"type": "equations", "states": {"x": 1, "v": "a - 1", "z": 0, "on": 0},
                  "define": {"side": "if(x > a/3, 1, sign(v))"},
                  "derivatives": {"x": "v", "v": " + ".join(["-2*x - 0.1*c*v", *forces]), "on": "0",
                                  "z": draw.choice(("0", "x - z", "-1000*a*(z - x^2)", "v^2"))},
                  "events": events},
        "integrator": {**draw.choice(ADAPTIVE[:-1]), "max_steps": 2000},
        **draw.choice(({}, {"time": {"stop": 2}}, {"time": {"stop": 4}}, {"time": {"start": 3, "stop": 0}})),
        "study": {"sweep": {"a": [1, 2, *(round(draw.uniform(0.1, 2), 3) for _ in range(draw.randint(3, 30)))],
                            "c": [0, draw.random()]}},
    }


THROW = {
    "parameters": {"speed": 10},
    "model": {"type": "equations", "states": {"y": 0, "v": "speed"}, "derivatives": {"y": "v", "v": "-10"},
              "events": [{"name": "landing", "when": "y < 0", "stop": True}]},
    "time": {"stop": 10},
    "study": {"sweep": {"speed": {"from": 5, "to": 25, "count": 21}}},
}
DECAY = {
    "parameters": {"T": 2},
    "model": {"type": "equations", "states": {"x": 1}, "derivatives": {"x": "-x*(1 + sin(5*t))"}},
    "time": {"stop": 2},
}


class LanesTest(CommandTest):
    def outcome(self, *arguments, **environment):
        """The exit code, the table and the summary; and what -v says of lanes."""
        process = self.start("scenario.json", *arguments, "-v", "--threads", "1", "--summary", "summary.json",
                             env=environment)
        table, messages = (text.decode() for text in process.communicate(timeout=120))
        self.assertIn(process.returncode, (0, 3), messages)
        return (process.returncode, table, self.read("summary.json")), re.search("lanes: (.*)", messages)[1]

    def rows(self, scenario):
        self.save(scenario)
        (_, table, _), said = self.outcome()
        header, *lines = (line.split(",") for line in table.splitlines())
        return [dict(zip(header, line)) for line in lines], said

    def skip_without_machine_code(self):
        if "machine code" not in self.simrun(self.save(DECAY), "-v").stderr:
            self.skipTest("lanes need machine code")


class SameBytes(LanesTest):
    def compare_generated(self, generate):
        self.skip_without_machine_code()
        in_lanes = 0
        for seed in range(FIRST_SEED, FIRST_SEED + MODELS):
            with self.subTest(seed=seed):
                self.save(generate(seed))
                found, said = self.outcome()
                self.assertEqual(found, self.outcome(SIMRUN_NO_LANES="1")[0])
                in_lanes += said.startswith("used")
        self.assertGreater(in_lanes, 0.6 * MODELS)

    def test_on_generated_models(self):
        self.compare_generated(generated_study)

    def test_on_generated_models_that_an_event_ends(self):
        self.compare_generated(generated_terminal_study)

    def test_a_brief_crossing_inside_a_fixed_step_is_found(self):
        """The top of each throw is at t = 1.025, and only a micrometre above or below the ceiling."""
        events = [{"name": "touch", "when": "y > 5.253125 + 1e-6*gap"}]
        rows, _ = self.rows({
            "parameters": {"gap": 0}, "model": changed(THROW["model"], states={"y": 0, "v": 10.25}, events=events),
            "integrator": {"method": "rk4", "step": 0.01}, "time": {"stop": 2},
            "study": {"sweep": {"gap": [-1, 1, -2, 2, -3, 3]}}})
        self.assertEqual([row["touch.count"] for row in rows], ["1", "0"] * 3)


class ClosedForms(LanesTest):
    def rows_in_lanes(self, scenario):
        self.skip_without_machine_code()
        rows, said = self.rows(scenario)
        in_lanes, steps = map(int, re.fullmatch(r"used for (\d+) of (\d+) steps", said).groups())
        self.assertGreater(in_lanes, 0.8 * steps)
        return [{name: float(cell) for name, cell in row.items() if name != "status" and cell} for row in rows]

    def test_throws_from_the_ground_end_at_a_ceiling_that_they_barely_reach(self):
        """The top of each throw is at speed^2/20, and is a micrometre above or below the ceiling."""
        events = [*THROW["model"]["events"], {"name": "touch", "when": "y > speed^2/20 + 1e-6*gap", "stop": True}]
        rows = self.rows_in_lanes({
            "parameters": {"speed": 10, "gap": 0}, "model": changed(THROW["model"], events=events),
            "study": {"sweep": {**THROW["study"]["sweep"], "gap": [-1, 1]}}})
        self.assertEqual(len(rows), 42)
        for row in rows:
            touches = row["gap"] < 0
            self.assertEqual((row["touch.count"], row["landing.count"]), (touches, not touches))
            expected = row["speed"] / 10 - math.sqrt(2e-7) if touches else row["speed"] / 5
            self.assertAlmostEqual(row["final.t"], expected, places=9)
            self.assertEqual(row["touch.first" if touches else "landing.last"], row["final.t"])

    def test_measures_of_a_step_response(self):
        def error(zeta, t):
            damped = math.sqrt(1 - zeta**2)
            return math.exp(-zeta * t) * math.sin(damped * t + math.acos(zeta)) / damped

        def settling_time(zeta):
            low = max(k / 100 for k in range(8000) if abs(error(zeta, k / 100)) > 0.02)
            high = low + 0.01
            for _ in range(40):
                middle = (low + high) / 2
                low, high = (middle, high) if abs(error(zeta, middle)) > 0.02 else (low, middle)
            return low

        for integrator in ({"rtol": 1e-10}, {"method": "rodas5p", "rtol": 1e-10}, {"method": "rk4", "step": 0.01}):
            for row in self.rows_in_lanes({
                    "parameters": {"zeta": 0.5}, "integrator": integrator, "time": {"stop": 80},
                    "model": {"type": "equations", "states": {"x": 0, "v": 0},
                              "derivatives": {"x": "v", "v": "1 - x - 2*zeta*v"}},
                    "measure": {"overshoot": {"max": "x - 1"}, "peak_time": {"time_of_max": "x"},
                                "rise": {"first_time": "x >= 1"}, "settling": {"last_time": "abs(x - 1) > 0.02"},
                                "squares": {"integral": "(1 - x)^2"}},
                    "study": {"sweep": {"zeta": {"from": 0.2, "to": 0.75, "count": 40}}}}):
                zeta = row["zeta"]
                damped = math.sqrt(1 - zeta**2)
                self.assertAlmostEqual(row["overshoot"], math.exp(-math.pi * zeta / damped), 7)
                self.assertAlmostEqual(row["peak_time"], math.pi / damped, 5)
                self.assertAlmostEqual(row["rise"], (math.pi - math.acos(zeta)) / damped, 7)
                self.assertAlmostEqual(row["settling"], settling_time(zeta), 5)
                self.assertAlmostEqual(row["squares"], zeta + 1 / (4 * zeta), 7)

    def test_first_passage_of_a_drifting_wiener_process(self):
        """It is inverse Gaussian, with the barrier moved by 0.5826 sigma sqrt(h) for being tested only at steps."""
        count = 2000
        times = [row["hit.first"] for row in self.rows_in_lanes({
            "model": {"type": "equations", "states": {"x": 0}, "derivatives": {"x": 1}, "noise": {"x": 0.5},
                      "events": [{"name": "hit", "when": "x > 1", "stop": True}]},
            "integrator": {"method": "euler_maruyama", "step": 0.005}, "time": {"stop": 30},
            "study": {"replications": count}})]
        barrier = 1 + 0.5826 * 0.5 * math.sqrt(0.005)
        self.assertAlmostEqual(statistics.mean(times), barrier, delta=4 * math.sqrt(0.25 / count))
        self.assertAlmostEqual(statistics.variance(times), 0.25 * barrier, delta=0.055)

    def test_tanks_empty_when_torricelli_says(self):
        self.skip_without_machine_code()
        rows, _ = self.rows({
            "parameters": {"k": 1}, "time": {"stop": 5}, "study": {"sweep": {"k": [1, 1.2, 1.5, 2]}},
            "model": {"type": "equations", "states": {"h": 1}, "derivatives": {"h": "-out"}, "nonnegative": ["h"],
                      "define": {"out": "k*sqrt(h)"}, "events": [{"name": "dry", "when": "out <= 0", "stop": True}]}})
        self.assertEqual(len(rows), 4)
        for row in rows:
            self.assertAlmostEqual(float(row["final.t"]), 2 / float(row["k"]), 3)

    def test_covariance_of_states_that_share_a_wiener_process(self):
        count = 4000
        rows = self.rows_in_lanes({
            "model": {"type": "equations", "states": {"x": 0, "y": 0}, "derivatives": {"x": 0, "y": 0},
                      "noise": {"x": {"market": 1}, "y": {"market": 0.6, "own": 0.8}}},
            "integrator": {"method": "euler_maruyama", "step": 0.01}, "time": {"stop": 1},
            "study": {"replications": count}})
        self.assertAlmostEqual(statistics.mean(row["final.x"] * row["final.y"] for row in rows), 0.6,
                               delta=4 * math.sqrt(1.36 / count))

    def test_a_reflected_wiener_process_has_a_folded_normal_distribution(self):
        count = 4000
        rows = self.rows_in_lanes({
            "model": {"type": "equations", "states": {"x": 1}, "derivatives": {"x": 0}, "noise": {"x": 1},
                      "nonnegative": ["x"]},
            "integrator": {"method": "euler_maruyama", "step": 0.005}, "time": {"stop": 1},
            "study": {"replications": count}})
        mean = math.sqrt(2 / math.pi / math.e) + math.erf(math.sqrt(0.5))
        self.assertAlmostEqual(statistics.mean(row["final.x"] for row in rows), mean,
                               delta=4 * math.sqrt((2 - mean**2) / count))


class RunTimeSettings(LanesTest):
    def assert_members_match_plain_runs(self, scenario, path, values):
        rows, said = self.rows(changed(scenario, study={"sweep": {path: values}}))
        self.save(scenario)
        for row, value in zip(rows, values, strict=True):
            process = self.start("scenario.json", "--set", f"{path}={value}", "--summary", "-")
            summary, _ = process.communicate(timeout=120)
            self.assertEqual(row["status"], "complete" if process.returncode == 0 else "failed", value)
            for name, result in json.loads(summary)["results"].items() if process.returncode == 0 else ():
                self.assertEqual(float(row[name]) if row[name] else None, result, (value, name))
        return said

    def test_members_share_one_model_and_match_plain_runs(self):
        self.skip_without_machine_code()
        fixed = changed(DECAY, integrator={"method": "rk4", "step": 0.01})
        for scenario, path, values in (
                (DECAY, "time.stop", [1, 3, 0.5, 2.25]), (fixed, "time.stop", [1, 3, 0.505, 2.25]),
                (DECAY, "time.stop", [-1, -3, -0.5, -2]), (changed(DECAY, time={"stop": "2*T"}), "T", [1, 3, 0.5, 2]),
                (DECAY, "integrator.rtol", [1e-3, 1e-4, 1e-6, 1e-10]),
                (changed(DECAY, integrator={"atol": 1e-3}), "integrator.atol", [1e-2, 1e-4, 1e-6, 0])):
            with self.subTest(path=path, values=values):
                self.assertRegex(self.assert_members_match_plain_runs(scenario, path, values), "^used")

    def test_what_else_rests_on_the_stop_time_is_read_again(self):
        limited = changed(DECAY, integrator={"method": "rk4", "step": 0.1, "max_steps": 30})
        measured = changed(DECAY, time={"stop": "T"}, measure={"end": {"value": "x", "at": "T"}})
        for scenario, path, values in (
                (DECAY, "time.stop", [1, 2, -1, 0, 3, 4, 5]), (limited, "time.stop", [1, 2, 3, 3.1, 2.5, 40]),
                (measured, "T", [1, 2, 3, 4]),
                (changed(DECAY, integrator={"tighten": 1}), "integrator.rtol", [1e-3, 1e-4, 1e-5])):
            with self.subTest(path=path, values=values):
                self.assert_members_match_plain_runs(scenario, path, values)
        rows, _ = self.rows(changed(DECAY, output={"every": 1e-9}, study={"sweep": {"time.stop": [1, 2, 3, 11]}}))
        self.assertEqual([row["status"] for row in rows], ["complete"] * 3 + ["failed"])


class Verbose(LanesTest):
    def test_says_how_many_steps_were_in_lanes(self):
        self.skip_without_machine_code()
        rows, said = self.rows(changed(THROW, integrator={"method": "rk4", "step": 0.003}))
        in_lanes, steps = map(int, re.fullmatch(r"used for (\d+) of (\d+) steps", said).groups())
        self.assertTrue(0.8 * steps < in_lanes < steps, said)
        for row in rows:
            self.assertAlmostEqual(float(row["landing.first"]), float(row["speed"]) / 5, 10)

    def test_says_why_not(self):
        self.skip_without_machine_code()
        fixed = {"method": "rk4", "step": 0.01}
        for reason, scenario in {
            "the method has none": changed(THROW, integrator="radau5"),
            "look at every step": changed(THROW, integrator=fixed, measure={"wave": {"mean": "sin(y)"}}),
            "check_defect": changed(THROW, integrator={"check_defect": True}),
            "too few members run": changed(THROW, study={"sweep": {"speed": [5, 6]}}),
            "share a compiled model": changed(THROW, integrator=fixed,
                                              study={"sweep": {"integrator.step": [0.1, 0.2, 0.3, 0.4]}}),
            "have delays": changed(DECAY, model=changed(DECAY["model"], derivatives={"x": "-delay(x, 1)/T"}),
                                   study={"sweep": {"T": [1, 2, 3, 4]}}),
            "not a small set of differential equations": {"model": {"type": "random_walk", "steps": 3},
                                                          "study": {"replications": 5}},
        }.items():
            with self.subTest(reason):
                self.assertRegex(self.rows(scenario)[1], "^not used, because .*" + reason)
        self.save(THROW)
        self.assertEqual(self.outcome(SIMRUN_NO_LANES="1")[1], "not used, because SIMRUN_NO_LANES is set")


class MemberAlone(CommandTest):
    def test_taylor_rounds_alike_however_a_study_reads_a_table(self):
        name = self.save({
            "tables": {"f": {"axes": [[-1, -0.2, 0, 0.3, 1]], "values": [-2, -0.1, 0, 0.5, 0.8],
                             "interpolate": "cubic"}},
            "parameters": {"k": 2}, "integrator": "taylor", "time": {"stop": 15}, "study": {"sweep": {"k": [7.74]}},
            "model": {"type": "equations", "states": {"x": 1, "v": 0},
                      "derivatives": {"x": "v", "v": "-k*f(x) - v/2"}}})
        self.assertEqual(self.summary(name)["results"]["final.x.max"],
                         self.summary(name, "--member", "0")["results"]["final.x"])


if __name__ == "__main__":
    unittest.main()
