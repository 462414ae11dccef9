"""Every feature, as each interface offers it. Later ones use what earlier ones made."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed import inputs
from harness.command import ROOT, wait_for
from harness.inputs import SHAPES, outline_csv, thesis_pickle, wavy_circuit
from redline.cards.replay import replay
from redline.driving.foreign.tables import read_foreign_table
from redline.driving.q_table import q_table_csv
from redline.driving.sensors.render import view_from
from redline.reporting.figures.drawing import figure_bytes
from redline.reporting.figures.track import track_figure
from redline.reporting.film import annotated, write_film
from redline.reporting.report import report_html
from redline.spec.experiment_file import read_experiment
from redline.spec.laps import LapRequest
from redline.spec.options import FrameOptions, ImportOptions, Listing, Ranking
from redline.spec.questions import Question

PROJECT = "redline-bench"
HAND = "2,5,5,7,8,8,9,10,10,11,11,J"


def feature(name, lab=None, before=None, after=None, **ways):
    """`lab` stands for both the library and REST, whose labs have the same methods."""
    return name, ({"library": lab, "REST": lab} if lab else {}) | ways, {"before": before, "after": after}


def _file(on, name, content):
    (on.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return on.folder / name


def _newest(on):
    return on.lab.experiments(Listing(limit=1))[0]


def _running(name, body, keep=None, only=None):
    def check(on):
        assert _newest(on).state == "succeeded"
        setattr(on.made, keep or "last", _newest(on).id)

    ways = {"command": lambda on: ("run", _file(on, "run.json", json.dumps(body)))}
    return feature(name, None if only else lambda on: on.finish(body), after=check, **ways)


def _showing(name, kept):
    return feature(
        name,
        lambda on: on.lab.experiment(getattr(on.made, kept)),
        command=lambda on: ("show", getattr(on.made, kept)),
        page=lambda on: on.open(f"experiments/{getattr(on.made, kept)}"),
    )


def _tracks(scale, name):
    text = wavy_circuit(5000 * scale)

    def upload(on):
        on.page.get_by_label("Name", exact=True).fill(name)
        on.page.get_by_label("Replace").check()
        on.page.set_input_files("[type=file]", on.folder / "track.csv")
        on.press("Import")

    def prepare(on):
        _file(on, "track.csv", text)
        if hasattr(on, "page"):
            on.open("tracks")

    yield feature(
        "Import a circuit: 5, 50 km",
        lambda on: on.lab.import_track(text.encode(), ImportOptions(name=name, replace=True)),
        before=prepare,
        command=lambda on: ("track", "import", "track.csv", "--name", name, "--replace"),
        page=upload,
    )
    yield feature(
        "Export it", lambda on: on.lab.track_csv(name), command=lambda on: ("track", "export", name)
    )
    yield feature(
        "Draw it",
        library=lambda on: figure_bytes(track_figure(on.lab.geometry(name))[0], "png"),
        command=lambda on: ("track", "show", name, "--preview", "track.png"),
        REST=lambda on: on.get(f"tracks/{name}/figure"),
        page=lambda on: on.open(f"tracks?show={name}"),
    )


def _sweeps(scale):
    body = inputs.sweep(500 * scale)

    def prepare(on):
        _file(on, "sweep.json", json.dumps(body))
        if hasattr(on, "page"):
            on.open("submit")
            on.page.get_by_label("More keys").fill(json.dumps(body))

    def prepare_submit(on):
        prepare(on)
        if hasattr(on, "page"):
            on.press("Check its size")

    def queue(on):
        on.made.queued = on.lab.submit(body).id
        if hasattr(on, "page"):
            on.open(f"experiments/{on.made.queued}")

    def discard(on):
        on.lab.delete(_newest(on).id)

    yield feature(
        "Check a sweep: 500, 5,000 runs",
        lambda on: on.lab.validate(body),
        before=prepare,
        command=lambda on: ("validate", "sweep.json"),
        page=lambda on: on.press("Check its size"),
    )
    yield feature(
        "Submit it",
        lambda on: on.lab.submit(body),
        before=prepare_submit,
        after=discard,
        command=lambda on: ("run", "sweep.json", "--detach"),
        page=lambda on: on.press("Submit"),
    )
    yield feature(
        "Cancel it",
        lambda on: on.lab.cancel(on.made.queued),
        before=queue,
        after=discard,
        command=lambda on: ("cancel", on.made.queued),
        page=lambda on: on.press("Cancel"),
    )
    yield feature(
        "Delete it",
        lambda on: on.lab.delete(on.made.queued),
        before=queue,
        command=lambda on: ("delete", on.made.queued),
    )
    yield _running("Run it, with 20,000 steps and a lap each", body, keep="sweep")
    yield _showing("Show its results", "sweep")
    yield feature(
        "Write its report",
        library=lambda on: report_html(on.lab, on.lab.experiment(on.made.sweep)),
        command=lambda on: ("report", on.made.sweep),
        REST=lambda on: on.get(f"experiments/{on.made.sweep}/report"),
    )


def _clients(on, count, path):
    def read(_):
        # The lightest client there is, since it shares the server's cores.
        connection = http.client.HTTPConnection(on.url.removeprefix("http://"))
        for _ in range(50):
            connection.request("GET", path, headers={"Authorization": f"Bearer {on.token}"})
            answer = connection.getresponse()
            assert answer.status == 200 and answer.read()
        connection.close()

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(read, range(count)))


def _full_store(scale):
    def fill(on):
        stored = sum(on.lab.status().runs.values())
        if stored < 10_000 * scale:
            on.made.study = on.finish(read_experiment(ROOT / "examples/study.yaml")).id
            on.sql(inputs.copying_sql(on.lab.experiment(on.made.study), 10_000 * scale - stored))

    yield feature(
        "List experiments: 10,000, 100,000 runs stored",
        lambda on: on.lab.experiments(),
        before=fill,
        command=lambda on: ("list",),
        page=lambda on: on.open(""),
    )
    yield feature(
        "A leaderboard there",
        lambda on: on.lab.leaderboard("montreal", Ranking()),
        command=lambda on: ("track", "leaderboard", "montreal"),
        page=lambda on: on.open("leaderboards?track=montreal"),
    )
    yield _showing("Show the study there", "study")
    yield feature(
        "Read a run 50 times each: 2, 20 clients",
        REST=lambda on: _clients(on, 2 * scale, f"/api/v1/runs/{on.made.study}-0"),
    )
    yield feature(
        "Back the stack's store up", command=lambda on: ("stack", "backup", "backup", "--project", PROJECT)
    )


def _training(scale):
    yield _running("Train a table: 10⁸, 10⁹ steps", {"steps": 10**8 * scale})
    for kind, steps, keys in (
        ("es", 2_000_000, {"car": "racer"}),
        ("ppo", 200_000, {"agent": {"kind": "ppo"}}),
        ("dqn", 50_000, {"agent": {"kind": "dqn"}}),
    ):
        sizes = " and ".join(f"{steps * each / 1e6:g}" for each in (1, 10))
        yield _running(f"Train `{kind}`: {sizes} M steps", keys | {"steps": steps * scale}, only="command")


def _tables(scale):
    keys, state = (inputs.WIDE_TABLE, "1,1,1,1,1") if scale > 1 else ({}, "1")
    yield _running("Train 1 row and 3 actions, 5 rows and 25", keys, keep="table")
    yield feature(
        "Show that run",
        lambda on: on.lab.run(on.made.table),
        command=lambda on: ("show", f"{on.made.table}-0"),
        page=lambda on: on.open(f"runs/{on.made.table}-0"),
    )
    yield feature(
        "Export its Q-table: 54, 55,000 values",
        library=lambda on: q_table_csv(on.lab.q_table(on.made.table)),
        command=lambda on: ("export", on.made.table, "-o", "table.csv"),
        REST=lambda on: on.get(f"runs/{on.made.table}/q-table?format=csv"),
    )
    yield feature(
        "Explain a state (the first time fits the estimates)",
        lambda on: on.lab.explain(on.made.table, Question(state=state)),
        command=lambda on: ("explain", on.made.table, "--state", state),
    )
    yield feature(
        "Its calibration",
        lambda on: on.lab.calibration(on.made.table),
        command=lambda on: ("calibration", on.made.table),
    )


def _film(on, request, steps, name):
    track, trace = on.lab.geometry(request.track), on.lab.path(on.made.lap, request)
    write_film(on.folder / name, annotated(track, trace, steps, lambda pose: view_from(track, pose)))


def _laps(scale, name):
    request = LapRequest(track=name)
    body = {"track": name, "evaluate": {"tracks": [name]}}
    yield _running("Train on a circuit and lap it: 5, 50 km", body, keep="lap")
    yield feature(
        "Time that lap",
        lambda on: on.lab.evaluate(on.made.lap, request),
        command=lambda on: ("evaluate", on.made.lap, "--track", name),
    )
    yield feature(
        "Trace it",
        lambda on: on.lab.trace(on.made.lap, request),
        command=lambda on: ("trace", on.made.lap, "--track", name),
    )
    yield feature(
        "Explain a step of it",
        lambda on: on.lab.explain(on.made.lap, Question(track=name, step=9000)),
        command=lambda on: ("explain", on.made.lap, "--track", name, "--step", 9000),
        page=lambda on: on.open(f"runs/{on.made.lap}-0/laps/0", "[data-part=why][data-step]"),
    )
    for suffix, stride in (("mp4", 1), ("gif", 2)):
        options = ("--track", name, "--seconds", 15 * scale, "-o", f"lap.{suffix}")
        steps = range(0, 300 * scale, stride)
        yield feature(
            f"Film it as {suffix.upper()}: 15, 150 s",
            library=lambda on, steps=steps, file=options[-1]: _film(on, request, steps, file),
            command=lambda on, options=options: ("video", on.made.lap, *options),
        )

    ring = f"ring-{scale}"
    circle = outline_csv(SHAPES["circle"] * scale / 4).encode()
    yield feature(
        "Time a lap in Gazebo: 31, 314 m",
        before=lambda on: (
            on.lab.import_track(circle, ImportOptions(name=ring)),
            wait_for(lambda: on.lab.status().services.get("gazebo")),
        ),
        REST=lambda on: on.lab.evaluate(on.made.lap, LapRequest(track=ring, simulator="gazebo")),
    )


def _files(scale):
    frame, table = inputs.frame_png(640 * 480 * scale), thesis_pickle(1000 * scale)
    stated = {"rows": [10, 60, 110], "actions": "simple"}
    yield feature(
        "Find the line in a frame: 0.3, 3 megapixels",
        lambda on: on.lab.perceive(frame, FrameOptions()),
        command=lambda on: ("perceive", _file(on, "frame.png", frame)),
    )
    yield feature(
        "Import a Q-table: 1,000, 10,000 values",
        lambda on: on.lab.import_policy(read_foreign_table(table, **stated)),
        command=lambda on: (
            *("policy", "import", _file(on, "table.pkl", table)),
            *("--rows", "10,60,110", "--actions", "simple"),
        ),
    )


def _cards(scale):
    body = {"task": "chefs_hat", "steps": 50_000 * scale, "evaluate": {"matches": 500 * scale}}
    yield _running("Train at cards: 50,000, 500,000 steps", body, keep="cards")
    yield feature(
        "Explain a hand",
        lambda on: on.lab.explain(on.made.cards, Question(hand=HAND)),
        command=lambda on: ("explain", on.made.cards, "--hand", HAND),
        page=lambda on: on.open(f"runs/{on.made.cards}-0/matches/0", "[data-part=why][data-step]"),
    )
    records = inputs.match_records(100 * scale)
    yield feature(
        "Check recorded matches: 100, 1,000",
        before=lambda on: _file(on, "matches.jsonl", records),
        library=lambda on: replay(on.folder / "matches.jsonl", "rulebook"),
        command=lambda on: ("replay", "matches.jsonl"),
    )


def catalogue(scale):
    """At the usual size with a `scale` of 1."""
    track = f"wavy-{scale}"
    yield from _tracks(scale, track)
    for part in (_sweeps, _full_store, _training, _tables):
        yield from part(scale)
    yield from _laps(scale, track)
    yield from _files(scale)
    yield from _cards(scale)
