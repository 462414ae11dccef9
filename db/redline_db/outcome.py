"""What a run ends with. Once training is over, this is also its checkpoint."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from redline.formats.arrays import Array, Arrays, fingerprint, pack
from redline.results import Lap, Matches, Training

_CURSOR = "cursor."


class Outcome(BaseModel):
    """A policy and its results. `policy`, `history` and `traces` are `.npz` bytes."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", arbitrary_types_allowed=True)

    policy: bytes
    policy_sha256: str
    code_version: str
    training: Training
    history: bytes
    laps: list[Lap] = []
    matches: list[Matches] = []
    # By the position of the lap that each begins with.
    traces: dict[int, bytes] = {}
    # Where the evaluation has got to.
    cursor: Arrays = Field(default={}, exclude=True)

    @classmethod
    def of(cls, policy: Arrays, training: Training, code_version: str, history: Array | None = None) -> Self:
        """With no laps or matches yet."""
        episodes = pack({"history": np.zeros(0) if history is None else history})
        return cls(
            policy=pack(policy),
            policy_sha256=fingerprint(policy),
            code_version=code_version,
            training=training,
            history=episodes,
        )

    def as_checkpoint(self) -> Arrays:
        """The policy stays out of the JSON, where it would be copied and grow by a third."""
        document = self.model_copy(update={"policy": b""}).model_dump_json().encode()
        cursor = {_CURSOR + name: part for name, part in self.cursor.items()}
        return cursor | {
            "outcome": np.frombuffer(document, np.uint8),
            "outcome.policy": np.frombuffer(self.policy, np.uint8),
        }

    @classmethod
    def in_checkpoint(cls, checkpoint: Arrays) -> Self | None:
        if "outcome" not in checkpoint:
            return None
        outcome = cls.model_validate_json(checkpoint["outcome"].tobytes())
        outcome.cursor = {
            name.removeprefix(_CURSOR): part for name, part in checkpoint.items() if name.startswith(_CURSOR)
        }
        # Checkpoints from before format 0004 have it in the JSON.
        outcome.policy = outcome.policy or checkpoint["outcome.policy"].tobytes()
        return outcome
