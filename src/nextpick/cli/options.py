"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from nextpick.data.options import ReadOptions

LogArgument = Annotated[str, typer.Argument(metavar="LOG", help="A file, a quoted glob, or a mixing recipe (.toml).")]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `nextpick train` made.")]
ItemsOption = Annotated[
    list[str] | None,
    typer.Option("--items", metavar="CATALOG", help="Titles and categories. Repeat it to join files on the id."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's parameter `reading: ReadOptions` into one flag per reading option.

    The command then reads with `read_events(log, items=items, **reading.given())`.
    """

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = {name: arguments.pop(name, None) for name in ReadOptions.model_fields}
        # Only the flags that were typed count, so that the others leave a recipe's values alone.
        typed = {name: value for name, value in flags.items() if value is not None}
        command(**arguments, reading=ReadOptions.parse(typed))

    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own if parameter.name != "reading"]
    parameters += [_flag(name, field) for name, field in ReadOptions.model_fields.items()]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    kinds: dict[object, Any] = {
        tuple[str, ...]: list[str],
        int: int,
        float | None: float,
        bool: bool,
        bool | None: bool,
    }
    kind, flag = kinds.get(field.annotation, str), "--" + name.replace("_", "-")
    option = typer.Option(
        f"{flag}/--no-{flag[2:]}" if field.annotation == bool | None else flag,
        help=field.description,
        metavar="A,B" if kind == list[str] else None,
        show_default=str(field.default) if field.default else False,
        rich_help_panel="Reading",
    )
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
