import re

from harness.command import ROOT
from tests.readme import FIRST_STEPS, OWN_WORK, follow


def test_the_readmes_first_steps_work(redline):
    assert len(list(follow(redline, FIRST_STEPS))) == 3


def test_the_readmes_week_of_work(redline):
    _, _, lap, explanation, report = follow(redline, OWN_WORK)
    assert re.search(r"mine +\d+\.\d s", lap)
    assert "I chose" in explanation
    assert "Best laps" in (redline.folder / report.strip()).read_text()


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
