"""The command that describes the models."""

import json
from typing import Annotated, Any

import typer

from nextpick.cli.options import JsonOption
from nextpick.cli.output import print_json, print_line, print_table


def models(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show this model's settings.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the models, or one model's settings with their defaults."""
    from nextpick.describing import describe_model, list_models

    if name is None and as_json:
        print_json({"models": [describe_model(each) for each in list_models()]})
    elif name is None:
        print_table({"model": each, "what it is": about} for each, about in list_models().items())
        print_line("\n`nextpick models NAME` shows a model's settings.")
    elif as_json:
        print_json(describe_model(name))
    else:
        description = describe_model(name)
        print_line(f"{name}: {description['about']}\n")
        print_table(_row(key, setting) for key, setting in description["settings"].items())
        print_line("\nChange one with --set KEY=VALUE.")
        if any(setting["follows_data"] for setting in description["settings"].values()):
            print_line("* Unless you set it, this follows the shape of the log. `train --json` shows what was used.")


def _row(key: str, setting: dict[str, Any]) -> dict[str, str]:
    default = json.dumps(setting["default"]).strip('"') + " *" * setting["follows_data"]
    choices = f" One of: {', '.join(map(str, setting['choices']))}." if setting["choices"] else ""
    return {"setting": key, "default": default, "meaning": setting["description"] + choices}
