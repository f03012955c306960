"""Lookup tables: interpolation, the ends of axes, files, and studies of their values."""
import csv
import io
import itertools
import math
import random
import unittest

from harness import CommandTest

DRAIN = {"axes": [[0, 1, 2, 4]], "values": [0, 0.5, 2, 2.5]}
# From PchipInterpolator and RegularGridInterpolator, in SciPy 1.10.
PCHIP1 = [0.01778604651162791, 3.0090439276485794, 3.824, 3.5421875]
PCHIP2 = [0.5286842606840969, 2.1077894736842104, 1.7913005235017851]


def with_table(table, stop=1, **model):
    return {"tables": {"f": table}, "model": {"type": "equations", **model}, "time": {"stop": stop}}


def integral_of(table, argument, stop):
    return with_table(table, stop, states={"y": 0}, derivatives={"y": f"f({argument})"})


def tabulated(function, axes, point=()):
    return [tabulated(function, axes[1:], (*point, x)) for x in axes[0]] if axes else function(*point)


class TableTest(CommandTest):
    def results(self, scenario):
        return self.summary(self.save(scenario), "--strict")["results"]

    def error(self, scenario, code=2):
        return self.simrun(self.save(scenario), code=code).stderr

    def values_at(self, table, points):
        """Read at arguments that vary, and at fixed ones, which must agree."""
        define = {f"{name}{k}": "f(" + ", ".join(f"{x!r}{factor}" for x in point) + ")"
                  for k, point in enumerate(points) for name, factor in [("y", "*t"), ("z", "")]}
        scenario = {**with_table(table, define=define), "integrator": {"method": "euler", "step": 1}}
        found = self.summary(self.save(scenario))["results"]
        for k in range(len(points)):
            self.assertAlmostEqual(found[f"final.y{k}"], found[f"final.z{k}"], delta=1e-9)
        return [found[f"final.y{k}"] for k in range(len(points))]


class Interpolation(TableTest):
    def test_polynomials_are_reproduced_on_uneven_grids(self):
        draw = random.Random(1)
        for rank, (how, degree) in itertools.product([1, 2, 3], {"linear": 1, "cubic": 3, "monotone": 1}.items()):
            with self.subTest(rank=rank, how=how):
                axes = [list(itertools.accumulate(draw.uniform(0.2, 0.6) for _ in range(4 + k))) for k in range(rank)]
                terms = {powers: draw.uniform(-1, 1) for powers in itertools.product(range(degree + 1), repeat=rank)}

                def polynomial(*point):
                    return sum(c * math.prod(map(pow, point, powers)) for powers, c in terms.items())

                table = {"axes": axes, "values": tabulated(polynomial, axes), "interpolate": how, "outside": "extend"}
                points = [[draw.uniform(0, 2.5) for _ in axes] for _ in range(3)]
                for point, value in zip(points, self.values_at(table, points)):
                    self.assertAlmostEqual(value, polynomial(*point), delta=1e-8)

    def test_monotone_is_the_pchip_of_scipy(self):
        table = {"axes": [[0, 1, 2.5, 3, 5]], "values": [0, 0.1, 4, 3.5, 3.6], "interpolate": "monotone"}
        for found, expected in zip(self.values_at(table, [[0.4], [2], [2.7], [4.5]]), PCHIP1):
            self.assertAlmostEqual(found, expected, delta=1e-13)
        table = {"axes": [[0, 1, 3, 4], [0, 2, 3, 5]], "interpolate": "monotone",
                 "values": [[0, 1, 5, 6], [2, 0, 1, 7], [3, 4, 4, 0], [9, 5, 1, 2]]}
        for found, expected in zip(self.values_at(table, [[0.5, 0.5], [2, 2.4], [3.7, 4]]), PCHIP2):
            self.assertAlmostEqual(found, expected, delta=1e-13)

    def test_each_rule_outside_is_integrated_exactly(self):
        cases = [("linear", "hold", 6 + 2.5), ("linear", "extend", -0.25 + 6 + 2.625), ("hold", "hold", 4.5 + 2.5),
                 ("hold", "extend", 4.5 + 2.5)]
        for how, outside, area in cases:
            with self.subTest(how=how, outside=outside):
                scenario = integral_of({**DRAIN, "interpolate": how, "outside": outside}, "t - 1", 6)
                self.assertAlmostEqual(self.results(scenario)["final.y"], area, delta=1e-12)

    def test_a_narrow_spike_in_a_state_is_not_missed(self):
        spike = {"axes": [[0, 70, 70.001, 70.002, 100]], "values": [0, 0, 1000, 0, 0]}
        found = self.results(with_table(spike, 100, states={"x": 0, "y": 0}, derivatives={"x": 1, "y": "f(x)"}))
        self.assertAlmostEqual(found["final.y"], 1, delta=1e-9)

    def test_an_axis_that_must_not_be_left(self):
        table = {**DRAIN, "outside": "error"}
        self.assertAlmostEqual(self.results(integral_of(table, "t", 4))["final.y"], 6, delta=1e-12)
        rule = "the argument of the table 'f' must be from 0 to 4, but is "
        for model in [{"states": {"x": 0}, "derivatives": {"x": "f(t)"}}, {"define": {"y": "f(t)"}},
                      {"states": {"x": 1}, "derivatives": {"x": "f(x)"}},
                      {"states": {"x": 0}, "derivatives": {"x": 1}, "define": {"y": "f(x) > 9"}}]:
            with self.subTest(model):
                self.assertIn(rule, self.error(with_table(table, 8, **model), code=3))
        self.assertIn(rule + "not at t = 4", self.error(with_table(table, 4.001, define={"y": "f(t) > 1"}), code=3))
        scenario = with_table(table, 8, states={"x": 0}, derivatives={"x": 1})
        self.assertAlmostEqual(self.results({**scenario, "measure": {"m": {"max": "f(x)", "to": 3}}})["m"], 2.25)
        for measure in [{"max": "f(x)", "from": 6}, {"value": "f(x)", "at": 6}]:
            self.assertIn(rule + "not at t = 6", self.error({**scenario, "measure": {"m": measure}}, code=3))
        self.assertIn(rule + "5", self.error(with_table(table, define={"y": "f(5)"})))

    def test_units(self):
        table = {"axes": [[0, "2 km"]], "values": [10, 30], "axis_units": ["km"], "unit": "degC"}
        found = self.results(with_table(table, define={"y": "f(500[m])"}))
        self.assertAlmostEqual(found["final.y"], 288.15, delta=1e-12)
        self.assertIn("must be a length (m), but is a time (s)", self.error(with_table(table, define={"y": "f(t)"})))

    def test_mistakes_name_the_cell(self):
        cases = [({"axes": [[0, 2, 1]], "values": [1, 2, 3]}, "tables.f.axes[0][2]: an axis must increase"),
                 ({"axes": [[0, 1], [0, 1]], "values": [[1, 2], [3]]}, "tables.f.values[1]: expected a list of 2"),
                 ({"axes": [[0, 1]], "values": [1, None]}, "tables.f.values[1]"),
                 ({"axes": [[0, 1]], "values": ["1 m", "1 s"]}, "tables.f.values[1]: this is a time"),
                 ({"axes": [[0, 1]], "values": [1, "f(0)"]}, "cannot call itself"),
                 ({"axes": [[0]], "values": [1]}, "two points")]
        for table, words in cases:
            with self.subTest(words):
                self.assertIn(words, self.error(with_table(table, define={"y": "t"})))


class Files(TableTest):
    def test_a_grid_as_people_save_it(self):
        files = [",0,0.5,1\n1000,10,60,90\n2000,15,90,160\n",
                 "\ufeffEngine map;;;\r\n\r\nrpm;0;0,5;1\r\n1000;10;60;90\r\n2000;15;90;160,0\r\n;;;\r\n",
                 ',,,,\n,n,0%,50%,100%\n,"1,000.0",10,60,90\n,"2,000.0",15,90,160\n',
                 "0 0.5 1\n1000 10 60 90\n2000 15 90 160\n", "0\t0\t0.5\t1\n1000\t10\t60\t90\n2000\t15\t90\t160\n",
                 "n,u,T\n2000,1,160\n1000,0.5,60\n1000,1,90\n2000,0.5,90\n"]
        for text in files:
            with self.subTest(text):
                self.assertEqual(self.values_at({"file": self.save(text, "map.csv")}, [[1500, 0.75]]), [100])

    def test_columns(self):
        cases = [("0,1\n2,5\n", {}, 3), ("x [km],y [mm]\n0,1000\n0.002,5000\n", {}, 3),
                 ("x,y\ncm,m\n0,1\n200,5\n", {}, 3), ("x,y\n0,1\n200,5\n", {"axis_units": ["cm"]}, 3),
                 ("id,y,x\na,1,0\nb,7,0\na,5,2\nb,9,2\n", {"columns": ["x", 2], "where": {"id": "b"}}, 8)]
        for text, keys, value in cases:
            with self.subTest(text):
                self.assertEqual(self.values_at({"file": self.save(text, "curve.csv"), **keys}, [[1]]), [value])

    def test_mistakes_name_the_cell(self):
        cases = [(",0,1\n1,2,\n2,3,4\n", ":2: cell C2 is empty"), (",0,1\n1,2,3\n2,#N/A,4\n", ":3: cell B3 has '#N/A'"),
                 (",0,1\n1,2,3\n2,3,4,5\n", ":3: cell D3 is beyond"), (",1,0\n1,2,3\n2,3,4\n", "cell C1 has '0'"),
                 ("x,y\n1,2\n3,3\n2,4\n", ":4: an axis must increase, but cell A4"), ("", "found no table"),
                 ("x,y\n1,\n2,3\n3,4\n", ":2: cell B2 is empty"),
                 (",0,1\n,2,3\n2,3,4\n3,4,5\n", ":2: cell A2 is empty"),
                 ("x [m],y\ns,-\n1,2\n2,3\n", ":2: cell A2 has the unit 's'"),
                 (",0,x\n1,2,3\n2,3,4\n", ":1: cell C1 has 'x'"),
                 ("x,y,z\n0,0,1\n0,1,2\n1,0,3\n", "the point at 1 and 1")]
        for text, words in cases:
            with self.subTest(words):
                self.assertIn(words, self.error(with_table({"file": self.save(text, "map.csv")}, define={"y": "t"})))


class Studies(TableTest):
    def test_a_sweep_and_exact_derivatives(self):
        scenario = integral_of(DRAIN, "t", 4)
        table = self.simrun(self.save({**scenario, "study": {"sweep": {"tables.f.values[2]": [0, 2, 4]}}})).stdout
        for row, area in zip(csv.DictReader(io.StringIO(table)), [3, 6, 9], strict=True):
            self.assertAlmostEqual(float(row["final.y"]), area, delta=1e-12)
        scenario["study"] = {"sensitivity": {"of": ["final.y"], "to": ["tables.f.values[2]"]}}
        self.assertAlmostEqual(self.results(scenario)["d(final.y)/d(tables.f.values[2])"], 1.5, delta=1e-13)

    def test_a_fit_finds_the_values_of_a_spline(self):
        self.save("t,y\n" + "".join(f"{k / 4},{(k / 4) ** 4 / 4}\n" for k in range(1, 13)), "data.csv")
        scenario = integral_of({"axes": [[0, 1, 2, 3]], "values": "v", "interpolate": "cubic"}, "t", 3)
        scenario["parameters"] = {"v": [0, 2, 5, 27]}
        scenario["study"] = {"fit": {"file": "data.csv", "match": {"y": "y"}, "over": {"v[1]": {}, "v[2]": {}}}}
        found = self.summary(self.save(scenario))["results"]
        self.assertAlmostEqual(found["best.v[1]"], 1, delta=1e-7)
        self.assertAlmostEqual(found["best.v[2]"], 8, delta=1e-7)


if __name__ == "__main__":
    unittest.main()
