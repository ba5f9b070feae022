"""A log inside a model folder: Parquet tables, and one JSON file with the rules and each table's checksum."""

from __future__ import annotations

import io
import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from nextpick.data.catalogue import Catalogue
from nextpick.data.histories import EVENT_COLUMNS, Histories
from nextpick.data.id_map import IdMap
from nextpick.data.log import Log, owner_numbers
from nextpick.data.options import Thinning
from nextpick.data.ragged import offsets_of
from nextpick.data.sessions import SessionRule
from nextpick.data.vocabulary import Vocabulary
from nextpick.errors import InputError

MANIFEST = "log.json"
VOCABULARIES = ("items", "users", "sessions", "types", "sources")


def save_log(log: Log, folder: str | Path) -> None:
    """Write into a folder that nobody reads yet. The caller makes the folder as a whole appear at once."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    checksums = {}
    for name, table in _tables(log).items():
        # Through Python's own file, so that a full disk is an OSError.
        table.write_parquet(buffer := io.BytesIO(), compression_level=1, statistics=False)
        (folder / f"{name}.parquet").write_bytes(buffer.getbuffer())
        checksums[name] = zlib.crc32(buffer.getbuffer())
    manifest = {
        "tables": checksums,
        "session_rule": log.session_rule and asdict(log.session_rule),
        "thinning": {source: rule.model_dump() for source, rule in log.thinning.items()},
        "seen_types": log.seen_types,
        "reading": log.reading,
        "id_kinds": log.id_map and log.id_map.id_kinds,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def load_log(folder: str | Path) -> Log:
    folder = Path(folder)
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        tables = {name: _checked(folder / f"{name}.parquet", crc) for name, crc in manifest["tables"].items()}
        return _log(tables, manifest)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The events in {folder} are damaged ({error}). Restore the model or train again.") from error


def catalogue_table(catalogue: Catalogue) -> pl.DataFrame:
    types = {"year": pl.Int32, "available": pl.Boolean}
    columns = {"item": catalogue.ids.ids, **catalogue.columns}
    return pl.DataFrame(columns, schema={name: types.get(name, pl.String) for name in columns})


def id_map_table(id_map: IdMap) -> pl.DataFrame:
    return pl.DataFrame(id_map.columns, schema=dict.fromkeys(id_map.columns, pl.String))


def _tables(log: Log) -> dict[str, pl.DataFrame]:
    histories = log.histories
    arrays = {
        "events": {name: getattr(histories, name) for name in EVENT_COLUMNS},
        "histories": {"lengths": histories.lengths, "sources": histories.sources},
    }
    tables = {
        table: pl.DataFrame({name: column for name, column in columns.items() if column is not None})
        for table, columns in arrays.items()
    }
    for name in VOCABULARIES:
        if ids := getattr(log, name).ids:
            tables[name] = pl.DataFrame({"id": ids}, schema={"id": pl.String})
    if log.catalogue is not None:
        tables["catalogue"] = catalogue_table(log.catalogue)
    if log.id_map is not None:
        tables["id_map"] = id_map_table(log.id_map)
    return tables


def _checked(path: Path, checksum: int) -> pl.DataFrame:
    content = path.read_bytes()
    if zlib.crc32(content) != checksum:
        raise ValueError(f"{path.name} is not as it was saved")
    return pl.read_parquet(content)


def _log(tables: dict[str, pl.DataFrame], manifest: dict[str, Any]) -> Log:
    ids: dict[str, Any] = {
        name: Vocabulary(tables[name]["id"].to_list() if name in tables else ()) for name in VOCABULARIES
    }
    arrays = {column.name: column.to_numpy(writable=True) for column in (*tables["events"], *tables["histories"])}
    lengths, n_users = arrays.pop("lengths"), len(ids["users"])
    catalogue = id_map = None
    if "catalogue" in tables:
        columns = tables["catalogue"].to_dict(as_series=False)
        catalogue = Catalogue(columns.pop("item"), columns)
    if "id_map" in tables:
        id_map = IdMap(tables["id_map"].to_dict(as_series=False), manifest["id_kinds"])
    return Log(
        Histories(offsets_of(lengths), users=owner_numbers(n_users, len(lengths) - n_users), **arrays),
        catalogue=catalogue,
        id_map=id_map,
        session_rule=manifest["session_rule"] and SessionRule(**manifest["session_rule"]),
        thinning={int(source): Thinning(**rule) for source, rule in manifest["thinning"].items()},
        seen_types=tuple(manifest["seen_types"]),
        reading=manifest.get("reading", {}),
        **ids,
    )
