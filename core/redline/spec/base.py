"""What all sections of a spec share: frozen values, and errors that name the key."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from redline.errors import FieldError
from redline.spec.limits import MAX_STEPS
from redline.spec.names import NAME_PATTERN, fold_name

Model = TypeVar("Model", bound=BaseModel)
_UNION_KEYS = ("actions", "track", "car")


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _spelled_count(value: Any) -> Any:
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d._]+[eE]\+?\d+", value) else value


Number = Annotated[float, BeforeValidator(_not_a_flag)]
Count = Annotated[int, BeforeValidator(_not_a_flag), BeforeValidator(_spelled_count)]
Share = Annotated[Number, Field(ge=0, le=1)]
RunId = Annotated[str, Field(pattern=r"^[0-9a-z-]{1,64}$")]
TrackName = Annotated[
    str,
    Field(pattern=NAME_PATTERN),
    BeforeValidator(lambda name: fold_name(str(name)) if type(name) in (str, int) else name),
]


_COUNT = TypeAdapter[int](Annotated[Count, Field(ge=0, le=MAX_STEPS)])


def valid_count(given: Any) -> int:
    """A count that other defaults depend on, or 0 if it is missing or its own validation will refuse it."""
    try:
        return 0 if given is None else _COUNT.validate_python(given)
    except ValidationError:
        return 0


def suggestion(word: str, known: Iterable[str]) -> str:
    """What to say after "unknown": the nearest valid word, or else all of them."""
    options = sorted(known)
    nearest = difflib.get_close_matches(word[:100], options, n=1, cutoff=0.5)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(options[:30])}"


def refuse(key: str, problem: str) -> PydanticCustomError:
    """An error about one key, raised from the validator of the section that holds it."""
    return PydanticCustomError("refused", "{problem}", {"key": key, "problem": problem})


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """From a user's options, with a `FieldError` for the first that is wrong."""
        return validate(cls, given)

    @classmethod
    def with_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Fill in the defaults that depend on other keys. The values are not yet validated."""
        return given

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        fields = cls.model_fields
        for key in given:
            if key not in fields:
                raise refuse(str(key)[:100], f"unknown key; {suggestion(str(key), fields)}")
        return cls.with_defaults(dict(given))


def section_of(given: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """A section that is not yet validated, or an empty one if it is something else."""
    return given[key] if isinstance(given.get(key), Mapping) else {}


def swept_value(spec: Mapping[str, Any], dotted: str) -> Any:
    value: Any = spec
    for key in dotted.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def overlay(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` on top of `defaults`, section by section."""
    merged = dict(defaults)
    for key, value in given.items():
        both_sections = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if both_sections else value
    return merged


def explain(error: ErrorDetails) -> FieldError:
    path = [str(part) for part in error["loc"]]
    # After a key that holds a union, pydantic names the member that it tried.
    if len(path) > 1 and path[0] in _UNION_KEYS:
        del path[1]
    if error["type"] == "refused":
        return FieldError(".".join([*path, error["ctx"]["key"]]), error["msg"])
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if error["type"] == "model_type":
        message = "should be a section of keys and values"
    shown = repr(error["input"]) if isinstance(error["input"], str | int | float | None) else ""
    return FieldError(".".join(path), f"{message} (got {shown[:60]})" if shown else message)


def validate(model: type[Model], given: Any) -> Model:
    """Build a model, or raise one `FieldError` for the first thing wrong."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise explain(error.errors()[0]) from None
