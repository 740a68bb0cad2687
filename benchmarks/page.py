"""A page's size, and the time to write and open it: `python -m benchmarks.page [MODEL]`.

Without a model, it takes a generated decoder of 32 layers. It exits 1 above 10 MB or 3 s.
"""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from pathlib import Path

import shapeinfer
from benchmarks import chromium, graphs
from shapeinfer.report.page import page_html

MOST_BYTES = 10_000_000
MOST_SECONDS = 3
REPEATS = 3
# The callback of the second frame runs once the first is painted.
_PAINTED = (
    "requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](performance.now())))"
)


def opening(page: Path) -> tuple[float, float, int]:
    """In a new browser: the renderer's CPU seconds and the clock's, and the boxes drawn."""
    browser = chromium.start()
    if browser is None:
        sys.exit("this benchmark needs Chromium and chromedriver")
    with browser:
        browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        browser.get(page.as_uri())
        elapsed = browser.execute_async_script(_PAINTED) / 1000
        metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        used = next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
        return used, elapsed, len(browser.find_elements("css selector", ".box"))


def main() -> int:
    model = sys.argv[1] if sys.argv[1:] else graphs.decoder(32)
    start = time.process_time()
    text = page_html(shapeinfer.infer_shapes(model).solution).encode()
    print(f"written in {time.process_time() - start:.1f} s of CPU: {len(text) / 1e6:.2f} MB")
    with tempfile.TemporaryDirectory() as folder:
        (page := Path(folder) / "page.html").write_bytes(text)
        used, elapsed, boxes = map(statistics.median, zip(*(opening(page) for _ in range(REPEATS))))
    print(f"opens as {boxes} boxes in {used:.2f} s of CPU, {elapsed:.2f} s by the clock")
    return int(not boxes or len(text) > MOST_BYTES or used > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
