"""What an agent has learned, together with the spec that gives its values meaning."""

import json
from dataclasses import dataclass
from typing import Self

from redline.formats.arrays import Arrays, pack, unpack
from redline.spec.experiment import parse_run
from redline.spec.run import RunSpec


@dataclass(frozen=True)
class Policy:
    spec: RunSpec
    arrays: Arrays

    @classmethod
    def from_npz(cls, data: bytes) -> Self:
        arrays = unpack(data)
        return cls(parse_run(json.loads(str(arrays.pop("spec")))), arrays)

    def to_npz(self) -> bytes:
        return pack(self.arrays | {"spec": self.spec.model_dump_json()})
