"""Refusing a key that would have no effect on any run of an experiment."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from redline.errors import FieldError, UserError
from redline.spec.base import swept_value
from redline.spec.run import RunSpec

Given = Mapping[str, Any]


def dotted_keys(given: Given) -> Iterator[str]:
    for key, value in given.items():
        # The keys of `vary` have dots of their own.
        if isinstance(value, Mapping) and key != "vary":
            yield from (f"{key}.{inner}" for inner in value)
        else:
            yield key


def _without(given: Given, dotted: str) -> dict[str, Any]:
    key, _, inner = dotted.partition(".")
    rest = {name: value for name, value in given.items() if name != key}
    return rest | {key: _without(given[key], inner)} if inner else rest


def _is_default(given: Given, spec: RunSpec, key: str, parse: Callable[[Given], RunSpec]) -> bool:
    """A spec as `show` prints it has every key, and must still be a valid experiment."""
    try:
        default = parse(_without(given, key))
    except UserError:
        return True
    return bool(swept_value(default.model_dump(), key) == swept_value(spec.model_dump(), key))


def refuse_unused(runs: Sequence[tuple[Given, RunSpec]], parse: Callable[[Given], RunSpec]) -> None:
    """Each run comes with the keys that it was parsed from."""
    used = {"agent.kind"}
    ignored = defaultdict(list)
    for given, spec in runs:
        reasons = spec.unused_keys()
        for key in dotted_keys(given):
            if key in used:
                continue
            if reason := reasons.get(key, reasons.get(key.partition(".")[0])):
                ignored[key].append((given, spec, reason))
            else:
                used.add(key)
    for key, cases in ignored.items():
        for given, spec, reason in cases:
            if key not in used and not _is_default(given, spec, key, parse):
                raise FieldError(key, f"would have no effect, since {reason}")
