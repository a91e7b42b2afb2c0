"""How long a report takes to open, and to show a trace.

Usage: python benchmarks/report.py REPORT.html    (needs `chromium` on PATH)
"""

import shutil
import sys
import time
from pathlib import Path

from machine import describe
from playwright.sync_api import sync_playwright

if __name__ == "__main__":
    report = Path(sys.argv[1]).resolve()
    print(f"{report.stat().st_size / 1e6:.1f} MB, on {describe()}")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        start = time.perf_counter()
        page.goto(report.as_uri(), wait_until="commit")
        for what, selector in (("The questions are listed", "#questions li"), ("A trace is open", "#detail h3")):
            page.wait_for_selector(selector)
            print(f"{what} after {time.perf_counter() - start:.2f} s")
