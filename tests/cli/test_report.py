"""Opens reports in headless Chromium. test_report_firefox.py does the same in Firefox."""
import csv
import io
import math
import re
import unittest
from xml.etree import ElementTree

from browser import Chromium
from harness import EXAMPLES, HALVING, SANITIZED, CommandTest, changed, parse_scenario

MARKUP = '</title></script><!--<img src="x" onerror="window.ran = 1"><script>window.ran = 1</script>'
THROW = {"model": {"type": "projectile", "velocity": [10, 20]}}
WAVES = {"model": {"type": "equations", "states": {"a": 1, "b": 0.02}, "derivatives": {"a": 1, "b": 0.01}},
         "integrator": {"method": "euler", "step": 0.1}, "time": {"stop": 10}}
ROD = {"model": {"type": "equations", "states": {"T[i=0..9]": "i"}, "derivatives": {"T[i=0..9]": "sin(i*t)"}},
       "integrator": {"method": "euler", "step": 0.01}, "time": {"stop": 10}}
GAS = {"model": {"type": "balls", "box": {"min": [0, 0], "max": [20, 20]},
                 "bodies": {"count": 30, "radius": 0.6, "kT": 1}}, "time": {"stop": 600}, "output": {"at": [0]}}
NUMBER = r"(?<![\w.])-?\d[\d.]*(?:e[-+]?\d+)?"
CHART = "document.querySelector('canvas.chart')"


def one_example_of_each_kind():
    """The first example of each model, and of each kind of study."""
    kinds = {}
    for path in EXAMPLES:
        scenario = parse_scenario(path.read_text())
        model = scenario.get("model", "")
        kinds.setdefault(tuple(scenario.get("study", [])) or (model if isinstance(model, str) else model.get("type")),
                         path)
    return kinds


@unittest.skipIf(SANITIZED, "the page is the same as in the ordinary build")
class ReportTest(CommandTest):
    make_browser = Chromium

    @classmethod
    def setUpClass(cls):
        cls.browser = cls.make_browser()
        cls.addClassCleanup(cls.browser.close)

    def open(self, scenario, code=0, **window):
        source = self.save(scenario) if isinstance(scenario, dict) else scenario
        self.simrun(source, "-o", "table.csv", "--report", "run.html", code=code)
        self.browser.open(self.folder / "run.html", **window)

    def tearDown(self):
        self.assertEqual(self.browser.console(), [])

    def text(self, selector):
        return self.browser.value(f"document.querySelector('{selector}').textContent")

    def picture(self):
        return self.browser.value(CHART + ".toDataURL()")

    def pictures(self):
        return self.browser.value("[...document.querySelectorAll('.chart')].map((each) => each.toDataURL())")

    def table(self):
        return list(csv.DictReader(io.StringIO(self.read("table.csv"))))

    def seek(self, share):
        self.browser.value(f"""((slider) => {{ slider.value = {share} * slider.max;
            slider.dispatchEvent(new Event('input')) }})(document.querySelector('input'))""")

    def hover(self, across, down):
        """The readout, and the numbers in it."""
        self.browser.mouse(self.place(across, down))
        text = self.text(".reading")
        return text, [float(number) for number in re.findall(NUMBER, text)]

    def saved(self, kind):
        """The text of the file that the first plot's button would download."""
        return self.browser.value(f"""new Promise((done) => {{
            HTMLAnchorElement.prototype.click = () => {{}};
            URL.createObjectURL = (blob) => blob.text().then(done) && "";
            [...document.querySelectorAll('button')].find((each) => each.textContent === '{kind}').click() }})""")

    def place(self, across, down):
        self.browser.value(CHART + ".scrollIntoView({block: 'nearest'})")
        box = self.browser.value(CHART + ".getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def test_examples_open_cleanly_on_a_phone_and_their_animations_move(self):
        animated = set()
        for kind, path in one_example_of_each_kind().items():
            with self.subTest(path.name):
                self.open(path, width=360, height=740, scheme="dark")
                self.assertLessEqual(self.browser.value("document.documentElement.scrollWidth"), 360)
                self.assertGreater(self.browser.value(CHART + ".height"), 100)
                if self.browser.value("document.querySelector('.play') !== null"):
                    if '"motion":{' in self.text("#data"):
                        animated.add(kind)
                    self.assertGreater(self.browser.value("document.querySelector('input').clientWidth"), 300)
                    before = self.pictures()
                    self.seek(0.3)
                    self.assertNotEqual(self.pictures(), before)
                    self.assertTrue(self.browser.value("""[...document.querySelectorAll('.reading')].every(
                        (each) => each.scrollHeight <= each.clientHeight && each.scrollWidth <= each.clientWidth)"""))
                self.assertEqual(self.browser.console(), [])
                self.assertEqual(self.browser.requests(), [(self.folder / "run.html").as_uri()])
        self.assertLessEqual({"balls", "particles", "random_walk", "projectile", "derby", "actors"}, animated)

    def test_markup_is_shown_as_text(self):
        self.open(changed(HALVING, title=MARKUP, description=MARKUP, plots=[{"title": MARKUP, "y": "x"}]))
        for selector in ("title", "h1", ".description", "figcaption"):
            self.assertEqual(self.text(selector), MARKUP)
        self.assertEqual(self.browser.value("[window.ran, document.images.length]"), [None, 0])
        self.assertEqual(parse_scenario(self.text("pre"))["title"], MARKUP)

    def test_results_checks_and_warnings_are_listed(self):
        self.open(changed(HALVING, measure={"root": {"max": "sqrt(-x)"}}, expect={"final.x": {"max": 0.5}}), code=1)
        self.assertIn("0 of 1 checks passed", self.text(".verdicts"))
        self.assertIn("failed final.x", self.text("#checks"))
        self.assertIn("not_finite", self.text("#warnings"))
        self.assertIn("rootnone", self.text("#results"))
        self.assertIn("final.t1.5 s", self.text("#results"))

    def test_the_mouse_reads_values_and_zooms(self):
        self.open(HALVING)
        whole = self.picture()
        self.browser.mouse(self.place(0.37, 0.5))
        self.assertEqual(self.text(".reading"), "t = 0.5, x = 4")
        self.browser.mouse(self.place(0.6, 0.4), "down", self.place(0.8, 0.8), "up", self.place(0.1, 0.1))
        self.assertEqual(self.text(".reading"), "t = 1, x = 2")
        self.browser.mouse((1, 1))
        self.assertNotEqual(self.picture(), whole)
        self.browser.press("0")
        self.assertEqual(self.picture(), whole)

    def test_the_keyboard_reads_values_and_zooms(self):
        self.open(HALVING)
        self.browser.press("Tab", "Tab", "Tab", "Tab", "Right", "Right", "Right")
        self.assertEqual(self.text(".reading"), "t = 1, x = 2")
        whole = self.picture()
        self.browser.press("+", "+", "Left")
        self.assertEqual(self.text(".reading"), "t = 1, x = 2")  # no other point is in view
        self.assertNotEqual(self.picture(), whole)
        self.browser.press("0", "Left")
        self.assertEqual(self.text(".reading"), "t = 0.5, x = 4")

    def test_the_keyboard_plays_pauses_scrubs_and_sets_the_speed(self):
        self.open(THROW)
        self.browser.press("Tab", "Enter")
        self.browser.wait_until("document.querySelector('input').valueAsNumber > 5")
        self.browser.press("Enter")
        paused = self.text(".clock")
        self.browser.value("new Promise(done => setTimeout(done, 100))")
        self.assertEqual((self.text(".clock"), self.text(".play")), (paused, "Play"))
        self.browser.press("Tab", "End")
        self.assertEqual(self.text(".clock"), "t = 4.079 s")  # 2 * 20 / 9.80665
        self.browser.press("Tab", "End")
        self.assertEqual(self.browser.value("document.querySelector('select').value"), "4")

    def test_each_kind_of_readout_agrees_with_the_table(self):
        for style in ("line", "steps", "points", "both", "stack"):
            self.open(changed(WAVES, plots=[{"y": ["a", "b"], "style": style}]))
            rows = {float(row["t"]): row for row in self.table()}
            seen = set()
            for place in ((0.3, 0.1), (0.5, 0.55), (0.7, 0.82), (0.9, 0.05)):
                text, (time, value) = self.hover(*place)
                seen.add(name := re.search(r", (\w) =", text)[1])
                self.assertAlmostEqual(value, float(rows[time][name]), 5, f"{style}: {text}")
            self.assertEqual(seen, {"a", "b"}, style)

    def test_a_histogram_gives_its_bar(self):
        self.open(changed(ROD, plots=[{"x": "T[1]", "style": "histogram"}]))
        for place in ((0.2, 0.8), (0.4, 0.1), (0.6, 0.85), (0.9, 0.4)):
            text, (*_, low, high, count) = self.hover(*place)
            self.assertEqual(count, sum(low <= float(row["T[1]"]) < high for row in self.table()), text)

    def test_a_band_gives_its_range_and_a_bar_its_value(self):
        self.open({"model": {"type": "equations", "states": {"x": 0}, "derivatives": {"x": 0}, "noise": {"x": 1}},
                   "integrator": {"method": "euler_maruyama", "step": 0.1}, "time": {"stop": 1},
                   "output": {"every": 0.1}, "study": {"replications": 40, "table": "bands"}})
        text, (*_, time, low, high) = self.hover(0.9, 0.2)
        row = next(row for row in self.table() if float(row["t"]) == time)
        self.assertAlmostEqual(low, float(row["x.p05"]), 4, text)
        self.assertAlmostEqual(high, float(row["x.p95"]), 4, text)
        self.open(changed(HALVING, study={"sensitivity": {"of": ["final.x"], "to": ["k"]}}))
        self.assertEqual(self.hover(0.5, 0.4)[1][-1], -3)  # the elasticity of 8 (1 - k/2)^3

    def test_a_heat_map_gives_the_range_of_times_that_a_cell_covers(self):
        self.open(changed(ROD, plots=[{"y": "T", "style": "heat"}]))
        for place in ((0.2, 0.2), (0.5, 0.4), (0.7, 0.7)):
            text, (start, stop, index, value) = self.hover(*place)
            cell = [float(row[f"T[{index:.0f}]"]) for row in self.table() if start <= float(row["t"]) <= stop]
            self.assertAlmostEqual(value, min(cell) if "lowest" in text else max(cell), 2, text)

    def test_a_field_plays(self):
        self.open({"model": {"type": "equations", "states": {"u[i=0..3][j=0..4]": 0},
                             "derivatives": {"u[i=0..3][j=0..4]": "10*i + j"}},
                   "integrator": {"method": "euler", "step": 0.1}, "time": {"stop": 2}})
        self.seek(0.5)
        text, (j, i, value, time) = self.hover(0.6, 0.3)
        self.assertEqual((value, time), (10 * i + j, 1), text)
        self.assertGreater(i * j, 0)

    def test_a_trail_says_when_the_body_was_there(self):
        self.open(THROW)
        text, (x, y, time) = self.hover(0.5, 0.1)
        self.assertAlmostEqual(x, 10 * time, 3, text)
        self.assertAlmostEqual(y, 20 * time - 9.80665 / 2 * time ** 2, 3, text)

    def test_balls_are_never_shown_inside_each_other(self):
        self.open(GAS)
        for share in (0.123, 0.457, 0.891):
            self.seek(share)
            places = [[float(cell) for cell in row[2:]] for row in list(csv.reader(self.saved("CSV").splitlines()))[1:]]
            self.assertEqual(len(places), 30)
            self.assertGreater(min(math.dist(a, b) for k, a in enumerate(places) for b in places[:k]), 1.18)

    def test_one_clock_marks_every_plot(self):
        self.open(changed(WAVES, plots=[{"y": "a"}, {"x": "a", "y": "b"}]))
        before = self.pictures()
        self.seek(0.5)
        self.assertEqual([old == new for old, new in zip(before, self.pictures())], [False, False])
        self.assertEqual(self.browser.value("[...document.querySelectorAll('.reading')].map((e) => e.textContent)"),
                         ["t = 5; a = 6", "t = 5; a = 6, b = 0.07"])

    def test_the_clock_marks_the_car_on_the_track(self):
        self.open({"model": "derby"})
        self.seek(0.8)
        race, profile, angle = self.browser.value(
            "[...document.querySelectorAll('.reading')].slice(0, 3).map((each) => each.textContent)")
        self.assertEqual(re.findall(NUMBER, profile)[1:], [re.findall(NUMBER, race)[1], "0"])
        self.assertRegex(angle, r"s ≈ \d.* m, angle ≈ 0 deg")

    def test_a_zoomed_view_follows_its_body(self):
        self.open(THROW)
        self.browser.value(CHART + ".focus()")
        self.browser.press("+", "+", "+", "+")
        self.seek(0.9)
        self.assertAlmostEqual(self.hover(0.53, 0.45)[1][0], 0.9 * 40.789, delta=1)

    def test_a_level_drag_zooms_the_time_alone(self):
        self.open(changed(WAVES, plots=[{"y": "a"}]))
        self.browser.mouse(self.place(0.5, 0.8), "down", self.place(0.7, 0.8), "up")
        labels = {text.text for text in ElementTree.fromstring(self.saved("SVG")).findall(".//{*}text")}
        self.assertLessEqual({"2", "10", "5.0", "6.0"}, labels)

    def test_a_zoomed_map_keeps_its_labels(self):
        self.open({"model": {"type": "actors", "actors": [{"name": "a", "waypoints": [[50, 7], [51, 9]], "speed": 900,
                                                           "step": 10}]}})
        self.browser.value(CHART + ".focus()")
        self.browser.press("+", "+", "+", "+", "+")
        picture = self.saved("SVG")
        self.assertRegex(picture, r">50\.\d\d°N<")
        self.assertRegex(picture, r">[78]\.\d\d°E<")

    def test_the_legend_hides_a_series_and_the_rest_can_be_saved(self):
        self.open(changed(WAVES, plots=[{"y": ["a", "b"], "title": MARKUP}]))
        self.browser.value("document.querySelector('.legend button').click()")
        self.assertIn(", b = ", self.hover(0.5, 0.1)[0])
        saved = list(csv.reader(self.saved("CSV").splitlines()))
        self.assertEqual((saved[0], len(saved), saved[-1]), (["series", "t", "y"], 102, ["b", "10", "0.12"]))
        self.assertEqual(ElementTree.fromstring(self.saved("SVG")).find("{*}text").text, MARKUP)

    def test_the_first_screen_says_what_happened(self):
        self.open(changed(WAVES, measure={"share": {"max": "b"}}, expect={"share": {"max": "5 %"}}), code=1,
                  width=360, height=740)
        self.assertIn("share is 12 %, and should be at most 5 %", self.text("#failures"))
        self.assertIn("share12 %", self.text("#main"))
        self.assertLess(self.browser.value("document.querySelector('#main').getBoundingClientRect().bottom"), 740)
        self.assertIn("share ≤ 5 %", self.text("#plots"))

    def test_a_study_leads_with_its_comparison_and_lists_its_members(self):
        self.open(changed(HALVING, study={"variants": {"slow": {"k": 0.5}}}, expect={"final.x": {"max": 2}}), code=1)
        self.assertRegex(self.text("#comparison"), r"slow +3.375 +\+2.375")
        self.assertIn("failed a check", self.text("#members tr.bad"))
        self.assertIn("member 1", self.hover(0.95, 0.1)[0])
        self.open({"model": {"type": "projectile", "speed": 10, "angle": "20 deg"},
                   "study": {"optimize": {"maximize": "range", "over": {"angle": {"min": "10 deg", "max": "80 deg"}}}}})
        self.assertRegex(self.text("#main"), r"best.angle(45|44.99)\S* deg")
        self.assertRegex(self.text("#members tr.good"), r"best$")

    def test_the_plots_follow_the_colour_scheme(self):
        seen = []
        for scheme in ("light", "dark"):
            self.open(HALVING, scheme=scheme)
            seen.append((self.browser.value("getComputedStyle(document.body).backgroundColor"), self.picture()))
        self.assertEqual([ground for ground, _ in seen], ["rgb(255, 255, 255)", "rgb(22, 24, 28)"])
        self.assertNotEqual(seen[0][1], seen[1][1])


if __name__ == "__main__":
    unittest.main()
