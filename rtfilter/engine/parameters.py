"""Parameters, declared once. Validation, presets, --set, widgets and the reference docs all derive from them."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Iterable
from typing import Any, ClassVar, Self, dataclass_transform

from rtfilter.errors import RtfilterError

MAX_ITEMS = 4096  # in a parameter that is a list
_SWITCH_WORDS = {
    "true": True,
    "on": True,
    "yes": True,
    "1": True,
    "false": False,
    "off": False,
    "no": False,
    "0": False,
}


@dataclasses.dataclass(frozen=True)
class Parameter:
    """One declaration. `kind` is bool, int, float or str; with `many`, the value is a tuple of that kind."""

    default: Any
    help: str
    kind: type
    low: float = -math.inf
    high: float = math.inf
    unit: str = ""
    choices: tuple[str, ...] = ()
    live: bool = False  # a change keeps what the stage has learned
    logarithmic: bool = False  # a hint for sliders
    many: bool = False

    @property
    def expected(self) -> str:
        """What would be accepted, in words."""
        if self.kind is bool:
            return "true or false"
        if self.kind is str:
            return "one of " + ", ".join(self.choices)
        noun = "whole number" if self.kind is int else "number"
        amount = f"up to {MAX_ITEMS} {noun}s" if self.many else f"a {noun}"
        return f"{amount} from {self.low:g} to {self.high:g} {self.unit}".rstrip()

    def checked(self, name: str, value: Any) -> Any:
        """`value`, or text that spells it, as the declared type."""
        try:
            if not self.many:
                return self._item(value)
            items = list(value.replace(",", " ").split() if isinstance(value, str) else value)
            if len(items) > MAX_ITEMS:
                raise ValueError
            return tuple(map(self._item, items))
        except (ValueError, TypeError, KeyError, OverflowError):
            raise RtfilterError(f"{name} is {value!r:.60}; it must be {self.expected}") from None

    def _item(self, value: Any) -> Any:
        if self.kind is bool:
            return _SWITCH_WORDS[str(value).strip().lower()]
        if self.kind is str:
            return {choice.lower(): choice for choice in self.choices}[str(value).strip().lower()]
        if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
            raise TypeError
        number = float(value)
        if not self.low <= number <= self.high or (self.kind is int and not number.is_integer()):
            raise ValueError
        return self.kind(number)


def parameter(default: Any, help: str, *, kind: type | None = None, **details: Any) -> Any:
    """Declares a field of a `Declared` class. The default gives the type; for an empty tuple, name its `kind`."""
    many = isinstance(default, tuple)
    declaration = Parameter(default, help, kind or type(default[0] if many else default), many=many, **details)
    return dataclasses.field(default=default, metadata={"parameter": declaration})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Declared:
    """An immutable set of checked parameters. Subclasses are frozen dataclasses with keyword-only fields."""

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False)(cls)

    def __post_init__(self) -> None:
        for name, declaration in self.parameters().items():
            object.__setattr__(self, name, declaration.checked(f"{self.name}.{name}", getattr(self, name)))
        self.check()

    def check(self) -> None:
        """Raises RtfilterError for what single ranges cannot express."""

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, Parameter]:
        fields = dataclasses.fields(cls)  # type: ignore[arg-type]
        return {field.name: field.metadata["parameter"] for field in fields if "parameter" in field.metadata}

    @classmethod
    def require_known(cls, names: Iterable[str]) -> None:
        known = {field.name for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
        for name in names:
            if name not in known:
                raise RtfilterError(f"{cls.name} has no parameter {name!r}; it has {', '.join(cls.parameters())}")

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameters()}

    def replace(self, **changes: Any) -> Self:
        """A copy with other values, which may be given as text."""
        self.require_known(changes)
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and isinstance(other, Declared) and other.values() == self.values()

    def __hash__(self) -> int:
        return hash((type(self), *self.values().values()))
