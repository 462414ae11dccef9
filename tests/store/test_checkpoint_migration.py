"""Format 0003 names the leaves that DQN and PPO had numbered, and 0004 cuts checkpoints into pieces."""

import jax
import numpy as np
import pytest
from sqlalchemy import insert, select, text

from redline.formats.arrays import fingerprint, pack, unpack
from redline_db import pieces
from redline_db.models import CheckpointRow
from tests.support import trainer_for

LAYOUTS = {
    "dqn": {"agent": {"kind": "dqn", "replay": 100}},
    "softmax": {"agent": {"kind": "dqn", "replay": 100, "output": "softmax", "hidden": [3]}},
    "pixels": {"agent": {"kind": "dqn", "replay": 100}, "perception": {"kind": "pixels"}},
    "ppo": {"agent": {"kind": "ppo", "hidden": [3, 4, 5]}},
    "continuous": {"agent": {"kind": "ppo"}, "actions": "continuous"},
}


def numbered_and_named(layout, prefix=""):
    """One checkpoint in both formats. Each leaf holds its own number, so that a mix-up shows."""
    trainer = trainer_for(**LAYOUTS[layout])[1]
    leaves, structure = jax.tree.flatten(trainer._learner)
    leaves = [np.full_like(leaf, index) for index, leaf in enumerate(leaves)]
    trainer._learner = jax.tree.unflatten(structure, leaves)
    named = trainer.checkpoint()
    numbered = {key: array for key, array in named.items() if not key.startswith("learner.")}
    numbered |= {f"learned.{index}": leaf for index, leaf in enumerate(leaves)}
    return [{prefix + key: array for key, array in each.items()} for each in (numbered, named)]


def migrated(lab, checkpoints):
    runs = lab.submit({"sweep": {"seed": list(range(len(checkpoints)))}}).runs
    with lab.database.writing() as connection:
        for run, data in zip(runs, checkpoints, strict=True):
            connection.execute(
                insert(CheckpointRow).values(run_id=run.id, steps=1, train_seconds=1, data=data)
            )
        connection.execute(text("DROP TABLE checkpoint_pieces"))
        connection.execute(text("ALTER TABLE checkpoints DROP COLUMN pieces"))
        connection.execute(text("UPDATE alembic_version SET version_num = '0002'"))
    lab.database.migrate()
    with lab.database.reading() as connection:
        return [stored_file(connection, run.id) for run in runs]


def stored_file(connection, run_id):
    row = connection.execute(select(CheckpointRow).filter_by(run_id=run_id)).one()
    return b"".join(pieces.read(connection, run_id, pieces.Key(*key)) for key in row.pieces or ()) + row.data


def test_a_large_checkpoint_is_cut_into_pieces(lab):
    noise = np.random.default_rng(0).bytes(pieces.PIECE_BYTES)
    checkpoints = [pack({"replay": np.frombuffer(3 * noise, np.uint8)}), noise]
    assert list(map(len, migrated(lab, checkpoints))) == list(map(len, checkpoints))
    with lab.database.reading() as connection:
        rows = connection.execute(select(CheckpointRow).order_by(CheckpointRow.run_id)).all()
        assert [len(row.pieces) for row in rows] == [3, 1]
        assert unpack(stored_file(connection, rows[0].run_id))["replay"].tobytes() == 3 * noise


@pytest.mark.parametrize("layout", LAYOUTS)
def test_leaves_get_their_names_in_a_run_and_its_rivals(lab, layout):
    numbered, named = numbered_and_named(layout)
    for rival in ("dqn", "ppo"):
        rival_numbered, rival_named = numbered_and_named(rival, f"{rival}/")
        numbered |= rival_numbered
        named |= rival_named
    (data,) = migrated(lab, [pack(numbered)])
    assert fingerprint(unpack(data)) == fingerprint(named)


def test_outcomes_and_damaged_checkpoints_stay_as_they_are(lab):
    whole = pack(numbered_and_named("ppo")[0])
    middle = len(whole) // 2
    checkpoints = [
        pack({"outcome": np.frombuffer(b"{}", np.uint8)}),
        b"",
        b"not an archive",
        whole[:middle],
        whole[:middle] + b"damage" + whole[middle + 6 :],
    ]
    assert migrated(lab, checkpoints) == checkpoints
