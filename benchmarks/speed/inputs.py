"""Inputs of any size, none of which Redline was tuned on."""

import io
import json

from PIL import Image

from harness.inputs import recorded_match
from harness.simulation import random_poses, simulation
from redline.driving.sensors.render import render
from redline.driving.tracks.builtin import builtin_track

WIDE_TABLE = {
    "perception": {"rows": [10, 30, 60, 110, 200]},
    "actions": [[v, w] for v in (1, 1.5, 2, 2.5, 3) for w in (-1.5, -0.7, 0, 0.7, 1.5)],
}

# Copies one experiment with its results, since training them all would take long. Both databases run this.
_COPIES = """
CREATE TEMP TABLE copies AS
  WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {count})
  SELECT 'c' || n || 'x' AS c FROM up;
CREATE TEMP TABLE model AS SELECT * FROM runs WHERE experiment_id = '{id}';
INSERT INTO experiments (id, name, owner, body_sha256, swept, created_at)
  SELECT c || id, name, owner, body_sha256, swept, created_at FROM experiments, copies WHERE id = '{id}';
INSERT INTO runs (id, experiment_id, {run}) SELECT c || id, c || experiment_id, {run} FROM copies, model;
INSERT INTO results (run_id, {result}, policy, history)
  SELECT c || run_id, {result}, '', '' FROM results JOIN model ON id = run_id, copies;
INSERT INTO laps (run_id, {lap}) SELECT c || run_id, {lap} FROM laps JOIN model ON id = run_id, copies;
ANALYZE;
"""


def copying_sql(experiment, runs):
    return _COPIES.format(
        id=experiment.id,
        count=runs // len(experiment.runs) + 1,
        run="owner, spec, tracks, state, attempt, lapses, steps, train_seconds, progress",
        result="policy_sha256, code_version, training, matches",
        lap="position, record, board, seconds",
    )


def sweep(runs):
    grid = {"agent.discount": [0.8, 0.85, 0.9, 0.95, 0.99], "seed": list(range(runs // 5))}
    return {"steps": 20_000, "evaluate": {"tracks": ["simple"]}, "sweep": grid}


def frame_png(pixels):
    sim = simulation(builtin_track("simple"))
    height, file = round((pixels * 3 / 4) ** 0.5), io.BytesIO()
    state = next(random_poses(sim, 1, heading=0.1))
    frame = Image.fromarray(render(sim.world.cells, state.car, state.episode.cell)).resize(
        (height * 4 // 3, height)
    )
    frame.save(file, "PNG")
    return file.getvalue()


def match_records(count):
    return "".join(json.dumps(recorded_match(seed)) + "\n" for seed in range(count))
