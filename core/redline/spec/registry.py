"""The kinds of car, sensor and agent that a spec may name."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter
from pydantic_core import core_schema

from redline.spec.base import Section, refuse, suggestion

Entry = TypeVar("Entry")
Config = TypeVar("Config", bound=type[Section])


@cache
def _import_plugins() -> None:
    for plugin in entry_points(group="redline.plugins"):
        plugin.load()


class Registry(Generic[Entry]):
    """A module adds to it on import: one of those named here, or of an installed package's entry points."""

    def __init__(self, *modules: str) -> None:
        self._modules = modules
        self._entries: dict[str, Entry] = {}
        self._imported = False

    def add(self, name: str, entry: Entry) -> None:
        if name in self._entries:
            raise ValueError(f"'{name}' is registered twice")
        self._entries[name] = entry

    def _own(self) -> dict[str, Entry]:
        if not self._imported:
            for module in self._modules:
                import_module(module)
            self._imported = True
        return self._entries

    def get(self, name: object) -> Entry | None:
        if not isinstance(name, str):
            return None
        if name not in self._own():
            _import_plugins()
        return self._entries.get(name)

    def __getitem__(self, name: str) -> Entry:
        if (entry := self.get(name)) is None:
            raise KeyError(name)
        return entry

    def names(self) -> list[str]:
        self._own()
        _import_plugins()
        return list(self._entries)

    def require(self, name: str) -> str:
        """For a validator."""
        if self.get(name) is None:
            raise ValueError(f"is unknown; {suggestion(name, self.names())}")
        return name


class Kinds(Registry[Config]):
    """Of sections whose `kind` key says which class they follow. It annotates the field that holds one."""

    def __init__(self, default: str, *modules: str) -> None:
        super().__init__(*modules)
        self.default = default

    def register(self, *kinds: str) -> Callable[[Any], Any]:
        def add(section: Any) -> Any:
            for kind in kinds:
                self.add(kind, section)
            return section

        return add

    def parse(self, given: Any) -> Any:
        if isinstance(given, Section):
            return given
        if not isinstance(given, Mapping):
            raise ValueError(f"should be a section such as {{kind: {self.default}}}")
        kind = given.get("kind", self.default)
        if (section := self.get(kind)) is None:
            raise refuse("kind", f"unknown kind {str(kind)[:60]!r}; {suggestion(str(kind), self.names())}")
        return section.model_validate({**given, "kind": kind})

    def __get_pydantic_core_schema__(self, *_: Any) -> core_schema.CoreSchema:
        by_its_own_class = core_schema.simple_ser_schema("any")
        return core_schema.no_info_plain_validator_function(self.parse, serialization=by_its_own_class)

    def __get_pydantic_json_schema__(self, _: Any, handler: Any) -> dict[str, Any]:
        sections = dict.fromkeys(self[kind] for kind in self.names())
        return {"anyOf": [handler(TypeAdapter(section).core_schema) for section in sections]}
