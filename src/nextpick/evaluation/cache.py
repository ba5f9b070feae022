"""Finished runs on disk, so that a study resumes. A run's name is a hash of everything that decides its result."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import sys
from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors import numpy as safetensors

from nextpick import models
from nextpick.evaluation.protocols import Protocol
from nextpick.evaluation.runs import Outcome
from nextpick.folder import Card

PACKAGE = Path(__file__).parents[1]
INTERFACES = ("cli", "serving")  # no result depends on these


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nextpick" / "runs"


class Cache:
    """Several processes may share a folder, because a file appears under its name only when it is whole."""

    def __init__(self, folder: Path, protocol: Protocol) -> None:
        self.folder, self._common = folder, [_data_version(protocol), _own_version()]

    def path(self, model: str, *conditions: Any) -> Path | None:
        """Where a run is kept. One whose code has no file, as in a notebook, cannot be recognised again."""
        code = "" if model in models.MODELS else _outside_version(model)
        if code is None:
            return None
        text = json.dumps([*self._common, model, code, *conditions], sort_keys=True, default=repr)
        return self.folder / f"{hashlib.sha256(text.encode()).hexdigest()[:32]}.safetensors"


def read_outcome(path: Path) -> Outcome | None:
    """None where the file is absent or damaged: the run is then made again."""
    try:
        with safe_open(path, "numpy") as file:
            return Outcome(Card.model_validate_json(file.metadata()["card"]), **file.get_tensors())
    except (OSError, SafetensorError, ValidationError, KeyError, TypeError):
        return None


def write_outcome(path: Path, outcome: Outcome) -> None:
    arrays = {name: value for name, value in vars(outcome).items() if isinstance(value, np.ndarray)}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{secrets.token_hex(8)}")
    try:
        partial.write_bytes(safetensors.save(arrays, {"card": outcome.card.model_dump_json()}))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _data_version(protocol: Protocol) -> str:
    log, asked = protocol.training, protocol.asked
    unavailable = [] if log.catalogue is None else log.catalogue.unavailable
    facts = [protocol.name, log.items.ids, log.types.ids, log.seen_types, log.session_rule, unavailable]
    digest = hashlib.sha256(json.dumps(facts, default=repr).encode())
    columns = [getattr(h, column.name) for h in (log.histories, asked.prefixes.histories) for column in fields(h)]
    for array in (*columns, asked.prefixes.ends, asked.targets.offsets, asked.targets.items, protocol.item_numbers):
        digest.update(b"-" if array is None else hashlib.sha256(np.ascontiguousarray(array).data).digest())
    return digest.hexdigest()


@cache
def _own_version() -> str:
    files = [file for file in PACKAGE.rglob("*.py") if file.relative_to(PACKAGE).parts[0] not in INTERFACES]
    return f"{_hash_of(files)} {torch.__version__} {np.__version__}"


def _outside_version(model: str) -> str | None:
    """A hash of the model's package or, for a lone module, of the modules beside it, which it may import."""
    top = sys.modules[models.find(model).__module__.partition(".")[0]]
    if folders := getattr(top, "__path__", None):
        return _hash_of(file for folder in folders for file in Path(folder).rglob("*.py"))
    source = Path(getattr(top, "__file__", None) or "")
    return _hash_of({source, *source.parent.glob("*.py")}) if source.is_file() else None


def _hash_of(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sorted(files) if file.is_file())).hexdigest()
