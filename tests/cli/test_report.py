"""Opens reports in headless Chromium."""
import unittest

from browser import Browser
from harness import EXAMPLES, HALVING, SANITIZED, CommandTest, changed, parse_scenario

MARKUP = '</title></script><!--<img src="x" onerror="window.ran = 1"><script>window.ran = 1</script>'
THROW = {"model": {"type": "projectile", "velocity": [10, 20]}}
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
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def open(self, scenario, code=0, **window):
        source = self.save(scenario) if isinstance(scenario, dict) else scenario
        self.simrun(source, "--summary", "-", "--report", "run.html", code=code)
        self.browser.open(self.folder / "run.html", **window)

    def tearDown(self):
        self.assertEqual(self.browser.console(), [])

    def text(self, selector):
        return self.browser.value(f"document.querySelector('{selector}').textContent")

    def picture(self):
        return self.browser.value(CHART + ".toDataURL()")

    def place(self, across, down):
        box = self.browser.value(CHART + ".getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def test_examples_open_cleanly_on_a_phone_and_their_animations_move(self):
        animated = set()
        for kind, path in one_example_of_each_kind().items():
            with self.subTest(path.name):
                self.open(path, width=360, height=740, scheme="dark")
                self.assertEqual(self.browser.value("document.documentElement.scrollWidth"), 360)
                self.assertGreater(self.browser.value(CHART + ".height"), 100)
                if self.browser.value("document.querySelector('.play') !== null"):
                    animated.add(kind)
                    picture = "document.querySelector('figure:has(.play) .chart').toDataURL()"
                    before = self.browser.value(picture)
                    self.browser.value("document.querySelector('.play').click()")
                    self.browser.wait_until("document.querySelector('input').valueAsNumber > 10")
                    self.assertNotEqual(self.browser.value(picture), before)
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
        self.browser.press("Tab", "Right", "Right", "Right")
        self.assertEqual(self.text(".reading"), "t = 1, x = 2")
        whole = self.picture()
        self.browser.press("+", "+", "Left")
        self.assertEqual(self.text(".reading"), "t = 1, x = 2")  # no other point is in view
        self.assertNotEqual(self.picture(), whole)
        self.browser.press("0", "Left")
        self.assertEqual(self.text(".reading"), "t = 0.5, x = 4")

    def test_the_keyboard_plays_pauses_scrubs_and_sets_the_speed(self):
        self.open(THROW)
        self.browser.press("Tab", "Tab", "Enter")
        self.browser.wait_until("document.querySelector('input').valueAsNumber > 5")
        self.browser.press("Enter")
        paused = self.text(".clock")
        self.browser.value("new Promise(done => setTimeout(done, 100))")
        self.assertEqual((self.text(".clock"), self.text(".play")), (paused, "Play"))
        self.browser.press("Tab", "End")
        self.assertEqual(self.text(".clock"), "t = 4.079 s")  # 2 * 20 / 9.80665
        self.browser.press("Tab", "End")
        self.assertEqual(self.browser.value("document.querySelector('select').value"), "4")

    def test_the_plots_follow_the_colour_scheme(self):
        seen = []
        for scheme in ("light", "dark"):
            self.open(HALVING, scheme=scheme)
            seen.append((self.browser.value("getComputedStyle(document.body).backgroundColor"), self.picture()))
        self.assertEqual([ground for ground, _ in seen], ["rgb(255, 255, 255)", "rgb(22, 24, 28)"])
        self.assertNotEqual(seen[0][1], seen[1][1])


if __name__ == "__main__":
    unittest.main()
