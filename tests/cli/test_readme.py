import re
import shlex
import subprocess

from tests.support import ROOT

README = (ROOT / "README.md").read_text()


def test_the_readmes_commands_work(redline):
    lines = "".join(re.findall(r"```sh\n(.*?)```", README, re.DOTALL)).splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]
    # We are inside `make test`, and the stack has tests of its own.
    ours = [words for words in commands if words[0] == "redline" or words == ["make", "demo"]]
    assert len(ours) >= 3
    (redline.folder / "examples").symlink_to(ROOT / "examples")
    for words in ours:
        if words[0] == "make":
            recipe = subprocess.check_output([*words, "--dry-run", "--silent"], cwd=ROOT, text=True)
            words = recipe.splitlines()[-1].split()
        assert re.search(r"(\d+) of \1 laps completed", redline(*words[1:]))


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
