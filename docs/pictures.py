"""Makes the README's screenshot and film: `make pictures`."""

import tempfile
from pathlib import Path

from harness.browser import chromium_page
from harness.command import ROOT, Command
from harness.servers import serving

with tempfile.TemporaryDirectory() as folder:
    redline = Command(Path(folder))
    run = redline.json("run", ROOT / "examples/racer.yaml")["runs"][0]["id"]
    redline("video", run, "--track", "simple", "--seconds", 20, "-o", ROOT / "docs/lap.gif")
    with serving(redline) as url, chromium_page(1200, 1010) as page:
        page.goto(f"{url}/sign-in?token={redline('token', 'create', 'lab').strip()}")
        page.goto(f"{url}/runs/{run}/laps/0")
        page.get_by_label("Step").fill("290")
        page.locator("[data-part=why][data-step='290']").wait_for()
        page.screenshot(path=ROOT / "docs/replay.png")
