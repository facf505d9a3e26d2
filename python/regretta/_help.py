"""Explains each argument in a docstring, in the words of its flag."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from . import _native

Documented = TypeVar("Documented", bound=Callable[..., Any])


@functools.cache
def _flags(command: str) -> dict[str, str]:
    def as_argument(flag: re.Match[str]) -> str:
        return f"`{flag[1].replace('-', '_')}`"

    listed = _native.flags_of(command.split())
    return {name.replace("-", "_"): re.sub(r"--(\w[\w-]*)", as_argument, text) for name, text in listed}


def explained(command: str, more: Iterable[str] = (), /, **own: str) -> Callable[[Documented], Documented]:
    """Lists the arguments, and `more` that are passed as keywords. `own` explains those that are no flag."""

    def explain(item: Documented) -> Documented:
        parameters = inspect.signature(item).parameters.values()
        names = [*(each.name for each in parameters if each.kind is not each.VAR_KEYWORD), *more]
        texts = {**_flags(command), **own}
        entries = (
            f"{name}\n    " + "\n    ".join(textwrap.wrap(texts[name] + ".", 100))
            for name in names
            if name in texts
        )
        item.__doc__ = "\n".join([inspect.cleandoc(item.__doc__ or ""), "", "Parameters", "-" * 10, *entries])
        return item

    return explain
