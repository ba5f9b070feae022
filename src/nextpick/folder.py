"""The model folder.

No portable call swaps a folder. So a save writes and syncs a new subfolder, and then replaces the small
`model.json` that names it. Whenever a save is cut short, the folder holds the old model or the new one, whole.
"""

from __future__ import annotations

import json
import os
import re
import secrets
import shutil
import zlib
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from nextpick.data.log import Log
from nextpick.data.shape import Shape
from nextpick.errors import InputError
from nextpick.models.scorer import State

FORMAT = 1
POINTER, LOCK = "model.json", ".lock"
VERSION = re.compile(r"version-[0-9a-f]{16}")


class Card(BaseModel):
    """What a model is, and how its training went."""

    model: str
    settings: dict[str, Any]  # all of them, so that later defaults do not change a saved model
    shape: Shape
    seen: Literal["keep", "drop"]
    seed: int
    quality: dict[str, dict[str, float]]  # on the validation slice: the model, and what it is compared with
    questions: int
    curve: list[dict[str, float]]
    seconds: float
    targets_per_second: float | None
    interrupted: bool


def check_destination(folder: str | os.PathLike[str]) -> None:
    """Refuse a place that holds something other than a model, or that cannot be written to."""
    folder = Path(folder)
    if (folder / POINTER).is_file():
        _pointer(folder)
    elif folder.is_dir():
        others = [path.name for path in folder.iterdir() if path.name != LOCK and not VERSION.fullmatch(path.name)]
        if others:
            raise InputError(f"{folder} is not a model folder: it holds {others[0]!r}. Choose a new or empty folder.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot save a model in {folder}: {nearest} is not a folder that you can write to.")


def write_model(folder: str | os.PathLike[str], card: Card, state: State, log: Log) -> None:
    from nextpick.data.stored import save_log

    check_destination(folder := Path(folder))
    new = folder / f"version-{secrets.token_hex(8)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK):
            save_log(log, new)
            weights = safetensors.save({name: np.asarray(array, order="C") for name, array in state.items()})
            (new / "weights.safetensors").write_bytes(weights)
            (new / "card.json").write_text(card.model_dump_json(indent=2), encoding="utf-8")
            pointer = {"nextpick_format": FORMAT, "version": new.name, "weights_crc32": zlib.crc32(weights)}
            (new / POINTER).write_text(json.dumps(pointer, indent=2), encoding="utf-8")
            _sync(*new.iterdir(), new, folder)
            (new / POINTER).replace(folder / POINTER)
            _sync(folder)
            for old in folder.iterdir():
                if VERSION.fullmatch(old.name) and old != new:
                    shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        if not (folder / POINTER).is_file() or current_version(folder) != new.name:
            shutil.rmtree(new, ignore_errors=True)
        raise InputError(f"Cannot save the model in {folder}: {error.strerror or error}.") from error


def read_model(folder: str | os.PathLike[str]) -> tuple[str, Card, State, Log]:
    """The version's name, and what it holds. Reading takes no lock, so it works on a folder that is read-only."""
    while True:
        pointer = _pointer(folder := Path(folder))
        try:
            return pointer["version"], *_read_version(folder / pointer["version"], pointer.get("weights_crc32"))
        except InputError:
            if current_version(folder) == pointer["version"]:  # or else a save removed it meanwhile
                raise


def refuse_code(folder: str | os.PathLike[str]) -> None:
    """A card may name a class to import, so a folder from elsewhere must not be able to supply that class."""
    if code := next((path for path in Path(folder).rglob("*") if path.name.endswith(tuple(all_suffixes()))), None):
        raise InputError(f"The model in {folder} holds code, {code.name}. If you trust it, move it out and install it.")


def current_version(folder: str | os.PathLike[str]) -> str:
    """A name that changes with each save."""
    return _pointer(Path(folder))["version"]


def _read_version(folder: Path, checksum: int | None) -> tuple[Card, State, Log]:
    from nextpick.data.stored import load_log

    try:
        card = Card.model_validate_json((folder / "card.json").read_bytes())
        weights = (folder / "weights.safetensors").read_bytes()
        if zlib.crc32(weights) != checksum:
            raise SafetensorError("weights.safetensors is not as it was saved")
        return card, safetensors.load(weights), load_log(folder)
    except (OSError, ValidationError, SafetensorError) as error:
        cause = "card.json is not valid" if isinstance(error, ValidationError) else error
        raise InputError(f"The model in {folder.parent} is damaged ({cause}). Restore it or train again.") from error


def _pointer(folder: Path) -> dict[str, Any]:
    try:
        pointer = json.loads((folder / POINTER).read_bytes())
        if pointer["nextpick_format"] > FORMAT:
            raise InputError(
                f"The model in {folder} has format version {pointer['nextpick_format']}, and this nextpick reads up "
                f"to {FORMAT}. Upgrade nextpick."
            )
        if VERSION.fullmatch(pointer["version"]):
            return pointer
    except OSError as error:
        raise InputError(f"No model in {folder} ({POINTER}: {error.strerror}). `nextpick train` makes one.") from error
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError):
        pass
    raise InputError(f"{folder / POINTER} is damaged, or is not nextpick's. Restore it, or use another folder.")


def _sync(*paths: Path) -> None:
    for path in paths:
        if path.is_file() or os.name == "posix":  # Windows cannot open a folder
            descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
