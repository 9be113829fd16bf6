"""Command-line options made from parameter declarations."""

from collections.abc import Callable
from typing import Any

import click

from rtfilter.engine.parameters import Declared


def declared_options(declared: type[Declared]) -> Callable[[Any], Any]:
    """A decorator that adds an option for each parameter. Values arrive as text, which the declaration then checks."""

    def decorate(command: Any) -> Any:
        for name, parameter in reversed(declared.parameters().items()):
            flag, details = name.replace("_", "-"), dict[str, Any](default=parameter.default, show_default=True)
            if parameter.kind is bool:
                flag += f"/--no-{flag}"
            elif parameter.many:
                details = {"default": ",".join(map(str, parameter.default)), "metavar": "N,N..."}
            else:
                number = "N" if parameter.kind is int else "X"
                details |= {"type": str, "metavar": "|".join(parameter.choices) or parameter.unit.upper() or number}
            command = click.option(f"--{flag}", help=f"{parameter.help}.", **details)(command)
        return command

    return decorate
