"""Several commands on one embedded store, and a store with no room."""

import json

from harness.command import PATIENCE_SECONDS, wait_while_running
from harness.limits import capped
from harness.simulation import trained
from redline.formats.arrays import fingerprint
from redline.spec.limits import MAX_STEPS

SWEEP = {"steps": 500_000, "sweep": {"seed": list(range(40))}}


def results(process):
    out, err = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == 0, err
    return [(run["policy_sha256"], len(run["laps"])) for run in json.loads(out)["runs"]]


def test_commands_at_once_give_each_run_one_result(redline, lab):
    queued = lab.submit(SWEEP).id
    commands = [("resume", queued), ("resume", queued), ("run", redline.file(SWEEP))]
    first, *others = map(results, [redline.start(*command, "--json") for command in commands])
    assert others == [first, first]
    assert first[-1] == (fingerprint(trained(steps=500_000, seed=39).arrays), 2)


def test_a_command_ends_when_another_cancels_its_experiment(redline, lab):
    with redline.running("run", redline.file({"steps": MAX_STEPS})) as process:
        (experiment,) = wait_while_running(process, lab.experiments)
        wait_while_running(process, lambda: lab.run(experiment.id).steps)
        redline("cancel", experiment.id)
        assert "1 cancelled" in process.communicate(timeout=PATIENCE_SECONDS)[0]
    assert process.returncode == 1


def test_a_store_that_cannot_grow_gets_one_message_and_loses_nothing(redline, lab):
    # Compiled code is cached first, so that only the store meets the cap.
    whole = results(redline.start("run", redline.file(SWEEP), "--json"))
    queued = lab.submit(SWEEP).id
    done = capped(redline, f"--fsize={2**20}", "resume", queued)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "cannot use the store" in done.stderr and f"redline resume {queued}" in done.stderr
    assert results(redline.start("resume", queued, "--json")) == whole
