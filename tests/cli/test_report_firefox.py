"""Opens reports in headless Firefox."""
import unittest

import test_report
from browser import Firefox


class ReportInFirefox(test_report.ReportTest):
    make_browser = Firefox


if __name__ == "__main__":
    unittest.main()
