"""An experiment: a named spec, and the sweep that makes several runs of it."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from redline.cards.spec import CardsSpec
from redline.driving.spec import DrivingSpec
from redline.errors import FieldError, NotFoundError
from redline.results import Run
from redline.spec.base import RunId, Section, overlay, section_of, suggestion, swept_value, validate
from redline.spec.limits import MAX_RUNS
from redline.spec.unused import refuse_unused

RunSpec = DrivingSpec | CardsSpec
_TASKS: dict[str, type[RunSpec]] = {"line_following": DrivingSpec, "chefs_hat": CardsSpec}
FindRun = Callable[[str], Run]
# A run that continues from a parent has its own budget and laps.
_NOT_INHERITED = ("steps", "seconds", "games", "evaluate", "look", "imported")
_PACE_KEYS = ("envs", "rollout", "batch", "epochs", "updates", "population", "episodes")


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
    task = str(given.get("task", "line_following"))
    if task not in _TASKS:
        raise FieldError("task", f"unknown task {task[:60]!r}; {suggestion(task, _TASKS)}")
    return validate(_TASKS[task], given)


def _no_runs(run_id: str) -> Run:
    raise NotFoundError(f"no run has the id '{run_id}'")


def _parse_child(given: Mapping[str, Any], find_run: FindRun) -> RunSpec:
    try:
        parent = find_run(validate(_Child, {"parent": given["parent"]}).parent)
    except NotFoundError as error:
        raise FieldError("parent", str(error)) from None
    if parent.training is None:
        raise FieldError("parent", f"run {parent.id} has no result: it is {parent.state}")
    inherited = {key: value for key, value in parent.spec.items() if key not in _NOT_INHERITED}
    # The schedule follows the new budget, and the batch sizes the new simulator.
    anew = (
        "decay_steps",
        *(_PACE_KEYS if given.get("simulator") not in (None, inherited.get("simulator")) else ()),
    )
    inherited["agent"] = {key: value for key, value in inherited["agent"].items() if key not in anew}
    reward, own_reward = inherited.get("reward", {}), section_of(given, "reward")
    if "row" in reward and "python" in own_reward and (own_reward["python"] or reward["python"]):
        # The weights start afresh. The row stays, since the policy may go by it.
        inherited["reward"] = {"row": reward["row"]}
    if parent.training.final_epsilon is not None:
        inherited = overlay(inherited, {"agent": {"epsilon": parent.training.final_epsilon}})
    if parent.spec.get("games") and not given.get("games"):
        inherited["games"] = None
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
    if not isinstance(section, Mapping):
        raise FieldError(f"sweep.{dotted}", f"'{key}' is not a section")
    return {**spec, key: with_key(section, rest, value)}


def _check_top_level(body: Any) -> None:
    if not isinstance(body, Mapping):
        raise FieldError("", "an experiment is a set of keys and values, such as `track: simple`")
    known = {*Heading.model_fields, *DrivingSpec.model_fields, *CardsSpec.model_fields}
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
    if any(isinstance(spec, DrivingSpec) and spec.imported for spec in runs):
        raise FieldError("imported", "only `policy import` sets this; name the imported run as `parent`")
    refuse_unused(list(zip(combinations, runs, strict=True)), parse)
    return Plan(heading.name, list(heading.sweep), runs, combinations)
