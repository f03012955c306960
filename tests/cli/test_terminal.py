"""What changes when a person is watching."""
import os
import select
import signal
import unittest

from harness import HALVING, HALVING_CSV, CommandTest, counting

ESCAPE = "\x1b"


class Terminal(CommandTest):
    def watch(self, screen, until=None):
        """What is shown until some text appears, or the program ends."""
        shown = b""
        while until is None or until.encode() not in shown:
            self.assertTrue(select.select([screen], [], [], 120)[0], "the program has hung")
            try:
                shown += os.read(screen, 1 << 16)
            except OSError:
                break
        return shown.decode().replace("\r\n", "\n")

    def shown(self, stream, *arguments, code=0, **options):
        process, screen = self.start_on_terminal(stream, *arguments, **options)
        text = self.watch(screen)
        self.finish(process, code)
        return text

    def test_a_short_table_is_shown_whole(self):
        self.assertEqual(self.shown("stdout", self.save(HALVING)), HALVING_CSV)

    def test_a_long_table_shows_its_first_and_last_rows(self):
        lines = self.shown("stdout", self.save(counting(1000))).splitlines()
        self.assertEqual((lines[:2], lines[-1]), (["t,x", "0,0"], "1000,2000"))
        self.assertLess(len(lines), 24)
        self.assertIn(f"{1001 - (len(lines) - 2)} more rows", "\n".join(lines))

    def test_asking_for_standard_output_shows_every_row(self):
        self.assertEqual(len(self.shown("stdout", self.save(counting(1000)), "-o", "-").splitlines()), 1002)

    def test_errors_have_colour_only_where_it_is_wanted(self):
        self.assertIn(ESCAPE, self.shown("stderr", "absent.json", code=2))
        self.assertIn(ESCAPE, self.shown("stderr", "absent.json", code=2, env={"NO_COLOR": ""}))
        self.assertNotIn(ESCAPE, self.shown("stderr", "absent.json", code=2, env={"NO_COLOR": "1"}))
        self.assertNotIn(ESCAPE, self.shown("stderr", "absent.json", code=2, env={"TERM": "dumb"}))
        self.assertNotIn(ESCAPE, self.simrun("absent.json", code=2).stderr)

    def test_a_long_run_shows_progress_on_a_terminal_only(self):
        endless = self.save(counting(1e13, output={"at": [0]}))
        piped = self.start(endless, bufsize=0)
        piped.stdout.read(1)
        watched, screen = self.start_on_terminal("stderr", endless, env={"NO_COLOR": "1"})
        text = self.watch(screen, until="s left")
        for process in (piped, watched):
            process.send_signal(signal.SIGINT)
        text += self.watch(screen)
        self.assertRegex(text, r"\r\[[# ]+\] +\d+%")
        self.assertRegex(text, r"\r +\rinterrupted")
        self.assertNotIn(ESCAPE, text)
        self.finish(watched, 130)
        self.assertNotIn("\r", self.finish(piped, 130).stderr)


if __name__ == "__main__":
    unittest.main()
