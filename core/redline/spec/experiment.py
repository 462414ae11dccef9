"""An experiment: a named spec, and the sweep that makes several runs of it."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from redline.errors import FieldError, NotFoundError
from redline.results import Run
from redline.spec.base import RunId, Section, overlay, suggestion, swept_value, validate
from redline.spec.limits import MAX_RUNS, MAX_TRAINING_BYTES
from redline.spec.run import DEFAULT_TASK, TASK_SPECS, RunSpec
from redline.spec.unused import refuse_unused

FindRun = Callable[[str], Run]


Name = Annotated[
    str,
    Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$"),
    BeforeValidator(lambda name: name if isinstance(name, list | dict | str | None) else str(name)),
]


class Heading(Section):
    """The keys that belong to the experiment as a whole."""

    name: Name = "experiment"
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(
        default={}, max_length=32, description="Dotted keys and their values; one run per combination."
    )

    @property
    def size(self) -> int:
        return math.prod(map(len, self.sweep.values()))


class _Child(Section):
    parent: RunId


@dataclass(frozen=True)
class Plan:
    name: str
    swept: list[str]
    runs: list[RunSpec]
    # For each run, the keys that the user set.
    given: list[Mapping[str, Any]]


def parse_run(given: Mapping[str, Any]) -> RunSpec:
    task = str(given.get("task", DEFAULT_TASK))
    if (model := TASK_SPECS.get(task)) is None:
        raise FieldError("task", f"unknown task {task[:60]!r}; {suggestion(task, TASK_SPECS.names())}")
    return validate(model, given)


def _no_runs(run_id: str) -> Run:
    raise NotFoundError(f"no run has the id '{run_id}'")


def _parse_child(given: Mapping[str, Any], find_run: FindRun) -> RunSpec:
    try:
        parent = find_run(validate(_Child, {"parent": given["parent"]}).parent)
    except NotFoundError as error:
        raise FieldError("parent", str(error)) from None
    if parent.training is None:
        raise FieldError("parent", f"run {parent.id} has no result: it is {parent.state}")
    inherited = TASK_SPECS[parent.spec["task"]].inherited(parent, given)
    spec = parse_run(overlay(inherited, given) | {"parent": parent.id})
    _check_meaning(spec, parse_run(parent.spec))
    return spec


def _check_meaning(child: RunSpec, parent: RunSpec) -> None:
    ours, theirs = child.model_dump(), parent.model_dump()
    acting_keys = () if child.learns else child.acting_keys
    changed = [key for key in acting_keys if swept_value(ours, key) != swept_value(theirs, key)]
    changed += [
        key for key, form in parent.policy_form.items() if form not in (None, child.policy_form.get(key))
    ]
    if changed:
        raise FieldError(changed[0], "differs from the parent's, whose policy would then mean something else")
    if ours["agent"].get("preset") != theirs["agent"].get("preset"):
        raise FieldError("agent.preset", "would have no effect, since the parent's settings carry over")


def with_key(spec: Mapping[str, Any], dotted: str, value: Any) -> dict[str, Any]:
    key, _, rest = dotted.partition(".")
    if not rest:
        return overlay(spec, {key: value})
    section = spec.get(key, {})
    if key == "car" and isinstance(section, str):
        section = {"base": section}
    if key == "vary" and isinstance(section, Mapping):
        return {**spec, key: {**section, rest: value}}
    if not isinstance(section, Mapping):
        raise FieldError(f"sweep.{dotted}", f"'{key}' is not a section")
    return {**spec, key: with_key(section, rest, value)}


def _check_top_level(body: Any) -> None:
    if not isinstance(body, Mapping):
        raise FieldError("", "an experiment is a set of keys and values, such as `track: simple`")
    known = set(Heading.model_fields).union(*(TASK_SPECS[task].model_fields for task in TASK_SPECS.names()))
    for key in body:
        if key not in known:
            raise FieldError(str(key)[:100], f"unknown key; {suggestion(str(key), known)}")


def heading_of(body: Any) -> Heading:
    _check_top_level(body)
    heading = validate(Heading, {key: body[key] for key in Heading.model_fields if body.get(key) is not None})
    if heading.size > MAX_RUNS:
        raise FieldError("sweep", f"makes {heading.size:,} runs, and the limit is {MAX_RUNS:,}")
    for key in heading.sweep:
        if key in Heading.model_fields or key.count(".") > 2:
            raise FieldError(f"sweep.{key[:100]}", "cannot be swept")
    return heading


def _check_memory(spec: RunSpec) -> None:
    """Only at submission, so that a stored run stays readable whatever the limit becomes."""
    if spec.learns and (needed := spec.memory_bytes) > MAX_TRAINING_BYTES:
        sizes = f"{math.ceil(needed / 1e6):,} MB, and the limit is {MAX_TRAINING_BYTES / 1e6:,.0f} MB"
        advice = "lower replay, envs, rollout or hidden"
        raise FieldError("agent", f"its experience, networks and checkpoint would take {sizes}; {advice}")


def plan_experiment(body: Any, find_run: FindRun = _no_runs) -> Plan:
    """Validate an experiment and list its runs. The last swept key varies fastest."""
    heading = heading_of(body)
    base = {key: value for key, value in body.items() if key not in Heading.model_fields}

    def parse(given: Mapping[str, Any]) -> RunSpec:
        return parse_run(given) if given.get("parent") is None else _parse_child(given, find_run)

    combinations: list[Mapping[str, Any]] = []
    for values in itertools.product(*heading.sweep.values()):
        spec = base
        # Whole sections go in first, so that `agent` cannot undo `agent.discount`.
        for key, value in sorted(
            zip(heading.sweep, values, strict=True), key=lambda pair: pair[0].count(".")
        ):
            spec = with_key(spec, key, value)
        combinations.append(spec)
    runs = list(map(parse, combinations))
    if any(getattr(spec, "imported", False) for spec in runs):
        raise FieldError("imported", "only `policy import` sets this; name the imported run as `parent`")
    for run in runs:
        _check_memory(run)
    refuse_unused(list(zip(combinations, runs, strict=True)), parse)
    return Plan(heading.name, list(heading.sweep), runs, combinations)
