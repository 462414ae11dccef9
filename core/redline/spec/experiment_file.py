"""Reading an experiment from YAML or JSON."""

import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from redline.errors import UserError
from redline.formats.files import read_limited
from redline.spec.limits import MAX_EXPERIMENT_BYTES


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    section: dict[str, Any] = {}
    for key, value in pairs:
        if key in section:
            raise ValueError(f"found duplicate key {key!r}")
        section[key] = value
    return section


def _check_expansion(body: Any) -> None:
    """YAML's aliases let a short file stand for an enormous or endless one."""
    values = [body]
    for value in values:
        if isinstance(value, dict | list | tuple):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_EXPERIMENT_BYTES:
            raise UserError(f"the experiment's aliases expand to more than {MAX_EXPERIMENT_BYTES:,} values")


def decode_experiment(data: bytes, *, is_json: bool) -> Any:
    try:
        body = (
            json.loads(data, object_pairs_hook=_unique_keys)
            if is_json
            else YAML(typ="safe", pure=True).load(data)
        )
    # ruamel.yaml checks a %YAML directive's version with an assertion.
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        where = f"line {mark.line + 1}: " if mark else ""
        raise UserError(f"not valid {'JSON' if is_json else 'YAML'}: {where}{problem}") from None
    if body is None:
        raise UserError("the experiment is empty; `{}` is the one with every default")
    _check_expansion(body)
    return body


def read_experiment(path: Path) -> Any:
    return decode_experiment(read_limited(path, MAX_EXPERIMENT_BYTES), is_json=path.suffix.lower() == ".json")
