"""--plot and --pace, the size of pictures, and the manual's recipes for other plotting tools."""
import io
import os
import re
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path
from xml.etree import ElementTree

from harness import EXAMPLES, HALVING, HALVING_CSV, SANITIZED, SIMRUN, CommandTest, changed, counting

ROOT = Path(__file__).resolve().parents[2]
SVG = "{http://www.w3.org/2000/svg}"
MARKUP = '</title></text><script>alert("x")</script> & <b>]]>'


def texts(svg):
    return [element.text for element in ElementTree.parse(io.StringIO(svg)).iter(SVG + "text")]


class PlotTest(CommandTest):
    def plot(self, scenario, *arguments, **options):
        return self.simrun(self.save(scenario), "--plot", "-", *arguments, **options).stdout

    def test_every_example_is_drawn_and_drawing_changes_nothing(self):
        for example in EXAMPLES:
            with self.subTest(example.name):
                drawn = self.simrun(example, "--summary", "-", "--plot", "run.svg", "--report", "run.html").stdout
                if not SANITIZED:
                    self.assertEqual(drawn, self.simrun(example, "--summary", "-").stdout)
                svg = self.read("run.svg")
                self.assertGreater(len(texts(svg)), 4)
                self.assertIn("<clipPath", svg)
                self.assertNotRegex(svg, r"\b(nan|inf)\b|there is no column")
                self.assertLess(max(len(svg), len(self.read("run.html"))), 5e6)

    def test_the_table_is_written_as_usual(self):
        self.assertEqual(self.simrun(self.save(HALVING), "--plot", "a.svg").stdout, HALVING_CSV)

    def test_the_same_run_gives_the_same_bytes_whatever_the_table_holds(self):
        self.assertEqual(self.plot(HALVING), self.plot(changed(HALVING, output={"at": [1]}),
                                                       env={"SIMRUN_INTERPRET": "1"}))

    def test_titles_stay_text(self):
        svg = self.plot(changed(HALVING, title=MARKUP + "\x01", plots=[{"title": MARKUP, "y": "x"}]))
        self.assertIn(MARKUP, texts(svg))
        self.assertIn(MARKUP + " ", texts(svg))
        self.assertNotIn("<script", svg)

    def test_a_failed_run_is_drawn_as_far_as_it_went(self):
        blowing_up = {"model": {"type": "equations", "states": {"x": 1}, "derivatives": {"x": "x^2"}},
                      "time": {"stop": 2}}
        shown = texts(self.plot(blowing_up, code=3))
        self.assertIn("0.8", shown)
        self.assertNotIn("1.2", shown)

    def test_a_column_without_values_does_not_fail_a_run_that_only_draws_it(self):
        model = {**HALVING["model"], "define": {"root": "sqrt(x - 3)"}}
        self.assertIn("root", texts(self.plot(changed(HALVING, model=model, plots=[{"y": "root"}]))))

    def test_plots_beside_an_inherited_study_count_and_those_of_an_inherited_run_do_not(self):
        sweep = {"sweep": {"k": [0.5, 1]}}
        self.save(changed(HALVING, study=sweep), "study.json")
        self.assertIn("Mine", texts(self.plot({"extends": "study.json", "plots": [{"title": "Mine", "y": "final.x"}]})))
        self.plot({"extends": "study.json", "plots": [{"y": "final.z"}]}, code=2)
        self.save(changed(HALVING, plots=[{"title": "Mine", "y": "x"}]), "run.json")
        self.assertNotIn("Mine", texts(self.plot({"extends": "run.json", "study": sweep})))

    def test_extreme_values_have_axes(self):
        for expression in ["0", "1e299*t", "1e308*(t - 0.75)", "1e-320*t", "1 + 1e-15*t", "1e9 + 1e-2*t"]:
            with self.subTest(expression):
                svg = self.plot({"model": {"type": "equations", "define": {"y": expression}}, "time": {"stop": 1.5}})
                self.assertNotRegex(svg, r"\b(nan|inf)\b")

    def test_wrong_destinations_are_refused_before_the_run(self):
        name = self.save(HALVING)
        for arguments, code, message in [(["--plot", "a.png"], 2, "ends in .svg"),
                                         (["--report", "a.svg"], 2, "ends in .html"),
                                         (["--plot", "same", "--report", "same"], 2, "would both go to"),
                                         (["--plot", "absent/a.svg"], 4, "cannot write")]:
            with self.subTest(arguments):
                outcome = self.simrun(name, *arguments, code=code)
                self.assertIn(message, outcome.stderr)
                self.assertEqual((outcome.stdout, self.files()), ("", [name]))

    @unittest.skipIf(SANITIZED, "it measures memory, and would take minutes")
    def test_ten_million_rows_give_small_files_in_little_memory_and_keep_a_single_peak(self):
        model = {"type": "recurrence", "states": {"x": 0, "y": 0}, "steps": 10**7,
                 "update": {"x": "if(n == 7654321, 1000, uniform(-100, 100))", "y": "y + uniform(-1, 1)"}}
        process = self.start(self.save({"model": model}), "-q", "--summary", os.devnull, "--set", "output.every=1e6",
                             "--plot", "a.svg", "--report", "a.html")
        _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(status, 0)
        self.assertLess(usage.ru_maxrss, 100_000)  # kB, where the rows would take 240 MB
        self.assertLess(max(len(self.read("a.svg")), len(self.read("a.html"))), 5e6)
        self.assertIn("7654322,1000,", self.read("a.html"))


class PaceTest(CommandTest):
    def test_no_row_comes_before_its_time(self):
        for scenario in (HALVING, changed(HALVING, output={"units": {"t": "min"}})):
            name = self.save(scenario)
            started = time.monotonic()
            process = self.start(name, "--pace", "5")
            rows = [(line.decode(), time.monotonic() - started) for line in process.stdout]
            self.assertEqual("".join(line for line, _ in rows), self.simrun(name).stdout)
            for k, (_, arrival) in enumerate(rows[1:]):
                self.assertGreaterEqual(arrival, 0.1 * k)

    def test_a_row_is_flushed_at_once_and_a_signal_ends_the_wait(self):
        process = self.start(self.save(counting(5)), "--pace", "1e-6")
        self.assertEqual([process.stdout.readline() for _ in range(2)], [b"t,x\n", b"0,0\n"])
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)

    def test_a_file_grows_in_place(self):
        self.start(self.save(counting(5)), "--pace", "1e-6", "-o", "live.csv")
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not ("live.csv" in self.files() and "0,0" in self.read("live.csv")):
            time.sleep(0.01)
        self.assertEqual(self.read("live.csv"), "t,x\n0,0\n")

    def test_the_run_ends_when_its_reader_leaves(self):
        process = self.start(self.save(counting(1e9)), "--pace", "100")
        process.stdout.readline()
        process.stdout.close()
        self.assertEqual(process.wait(60), 0)

    def test_what_cannot_be_paced_is_refused(self):
        name = self.save(HALVING)
        for factor in ("0", "-1", "fast", "nan"):
            self.assertIn("above 0", self.simrun(name, "--pace=" + factor, code=2).stderr)
        self.assertIn("none is written", self.simrun(name, "--pace", "1", "--summary", "-", code=2).stderr)


class RecipeTest(CommandTest):
    def follow(self, tool):
        """Runs the block of docs/plots.md that names the tool, as it is written."""
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/plots.md").read_text(), flags=re.S)
        recipe, = (block for block in blocks if tool in block)
        (self.folder / "scenarios").symlink_to(ROOT / "scenarios")
        path = os.pathsep.join([os.path.dirname(SIMRUN), os.path.dirname(sys.executable), os.environ["PATH"]])
        return subprocess.run(["bash", "-e", "-o", "pipefail", "-c", recipe], cwd=self.folder, text=True, check=True,
                              env={**os.environ, "PATH": path}, stdout=subprocess.PIPE).stdout

    def spring(self):
        table = self.simrun(ROOT / "scenarios/basics/spring.json").stdout
        return [[float(cell) for cell in line.split(",")] for line in table.splitlines()[1:]]

    def test_gnuplot_draws_every_row(self):
        self.follow("gnuplot")
        svg = self.read("spring.svg")
        self.assertIn(">x<", svg)
        curve = max(re.findall(r"M[\d.,L\s]+", svg), key=len)
        self.assertEqual(curve.count("L") + 1, len(self.spring()))

    def test_pandas_reads_the_same_numbers(self):
        self.assertEqual(float(self.follow("pandas")), min(row[1] for row in self.spring()))


if __name__ == "__main__":
    unittest.main()
