import signal

import numpy as np
import onnxruntime
import pytest
from sqlalchemy import select, update

from harness.command import PATIENCE_SECONDS, ROOT, wait_while_running
from harness.inputs import SHAPES, outline_csv
from redline.spec.limits import MAX_STEPS
from redline_db.models import CheckpointRow, RunRow


def hashes(experiment):
    return [run["policy_sha256"] for run in experiment["runs"]]


def test_from_training_to_export(redline):
    assert "6 of 6 laps completed" in redline("run", ROOT / "examples" / "quickstart.yaml")
    (listed,) = redline.json("list")
    run = redline.json("show", listed["id"])["runs"][0]
    assert redline.json("evaluate", run["id"], "--track", "simple") == run["laps"][0]

    header, *rows = redline("trace", run["id"], "--track", "simple").splitlines()
    assert header == "t,x,y,yaw,v,w"
    assert float(rows[-1].split(",")[0]) == pytest.approx(run["laps"][0]["seconds"], abs=0.05)

    with np.load(redline.folder / redline("export", run["id"]).strip()) as policy:
        assert policy["visits"].sum() == run["steps"]
    redline("export", run["id"], "-o", "table.csv")
    assert (redline.folder / "table.csv").read_text().startswith("sector_row_60,v,w,value")
    driver = onnxruntime.InferenceSession(
        redline.folder / redline("export", run["id"], "-o", "a.onnx").strip()
    )
    (command,) = driver.run(None, {"points": np.float32([[320]])})
    assert command.tolist() == [[3, 0]]

    track = redline.json(
        "track", "import", redline.file(outline_csv(SHAPES["eight"]), "a.csv"), "--name", "8"
    )
    assert redline.json("track", "list")[-1] == track
    assert redline.json("evaluate", run["id"], "--track", "8", "--direction", "reverse")["completed"]

    redline("delete", listed["id"])
    assert redline.json("list") == []


def test_jobs_do_not_change_the_policies(redline):
    file = redline.file({"steps": 300_000, "sweep": {"seed": [0, 1, 2, 3]}})
    assert hashes(redline.json("run", file, "--jobs", 1)) == hashes(redline.json("run", file, "--jobs", 3))


@pytest.mark.parametrize(
    ("how", "status", "state"),
    [(signal.SIGINT, 130, "queued"), (signal.SIGKILL, -signal.SIGKILL, "running")],
    ids=["Ctrl-C", "kill -9"],
)
def test_resume_ends_with_the_same_policy(redline, lab, how, status, state):
    body = {"steps": MAX_STEPS, "perception": {"points": 3}}

    def checkpoint():
        with lab.database.reading() as connection:
            return connection.execute(select(CheckpointRow.run_id, CheckpointRow.steps)).first()

    with redline.running("run", redline.file(body)) as process:
        run_id = wait_while_running(process, checkpoint).run_id
        process.send_signal(how)
        process.communicate(timeout=PATIENCE_SECONDS)
    run = lab.run(run_id)
    assert (process.returncode, run.state) == (status, state)

    # The budget was endless, so that no machine could finish first. Now it ends soon after the checkpoint,
    # whose seconds tell a run that resumed from one that began again.
    budget = {"steps": checkpoint().steps + 100_000}
    with lab.database.writing() as connection:
        connection.execute(update(RunRow).values(spec=run.spec | budget))
        connection.execute(update(CheckpointRow).values(train_seconds=10_000))
    resumed = redline.json("resume", run.experiment_id)
    assert resumed["runs"][0]["train_seconds"] >= 10_000
    assert hashes(resumed) == hashes(redline.json("run", redline.file(body | budget)))


@pytest.mark.parametrize(
    ("text", "message"),
    [("track: [", "not valid YAML"), ("track: monaco", "unknown track"), ("steps: -1", "steps: should be")],
)
def test_a_mistake_exits_2_with_one_line_and_stores_nothing(redline, text, message):
    (line,) = redline("run", redline.file(text), status=2).splitlines()
    assert message in line
    assert redline.json("list") == []


def test_several_commands_open_a_new_store_at_once(redline):
    for process in [redline.start("list", "--json") for _ in range(6)]:
        assert process.communicate() == ("[]\n", "")


def test_a_damaged_store_gets_one_message(redline):
    (redline.folder / "home").mkdir()
    redline.file("this is not a database" * 100, "home/redline.sqlite")
    (line,) = redline("list", status=1).splitlines()
    assert "not a database" in line


def test_a_queued_run_says_how_to_start_it_and_a_runs_id_leads_to_its_experiment(redline):
    experiment, advice = redline.start("run", redline.file({}), "--detach").communicate()
    assert f"redline resume {experiment.strip()}" in advice
    assert f"a run of experiment {experiment}" in redline("report", f"{experiment.strip()}-0", status=2)
