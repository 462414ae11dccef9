"""Running the README's commands as they are written."""

import re
import shlex
import subprocess

from harness.command import ROOT

FIRST_STEPS, OWN_WORK, SERVER = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


def follow(redline, block):
    """Each `redline` command's output. RUN and ID stand for the first run of the latest experiment."""
    for name in ("examples", "rewards"):
        (redline.folder / name).symlink_to(ROOT / name)
    ids = {}
    for words in (shlex.split(line, comments=True) for line in block.splitlines()):
        if words == ["make", "demo"]:
            recipe = subprocess.check_output([*words, "--dry-run", "--silent"], cwd=ROOT, text=True)
            words = ["redline", *recipe.splitlines()[-1].split()[1:]]
        if words[0] == "redline":
            output = redline(*(ids.get(word, word) for word in words[1:]))
            if words[1] == "run":
                assert re.search(r"(\d+) of \1 laps completed", output)
                run = output.splitlines()[1].split()[0]
                ids = {"RUN": run, "ID": run.partition("-")[0]}
            yield output
