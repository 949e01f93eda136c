"""Keyword arguments as a config."""

import difflib
import json
import os
from collections.abc import Iterator, Mapping
from functools import cache
from numbers import Integral
from typing import Any, TypeAlias

from . import _native
from ._tables import Table

Path: TypeAlias = str | os.PathLike[str]

# Python counts their columns from 0, where a config counts from 1.
COLUMN_KEYS = {"target", "features", "exclude", "keep", "categorical", "numeric", "groups", "time", "fold_column"}


@cache
def sections() -> dict[str, Any]:
    keys: dict[str, Any] = json.loads(_native.config_keys())
    return keys


@cache
def full_names() -> dict[str, str]:
    """From `epochs` to `training.epochs`."""
    names: dict[str, str] = {}
    for section, keys in sections().items():
        names |= {key: f"{section}.{key}" for key in keys} if isinstance(keys, dict) else {section: section}
    return names


def by_full_name(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Takes `epochs=5`, `training={"epochs": 5}` and `"training.epochs"`. A value of None sets nothing."""
    for key, value in settings.items():
        if isinstance(sections().get(key), dict):
            if not isinstance(value, Mapping | None):
                raise TypeError(f"{key}: expected a dictionary of config keys, not {type(value).__name__}")
            yield from by_full_name({f"{key}.{inner}": item for inner, item in (value or {}).items()})
        elif "." not in key and key not in full_names():
            guesses = difflib.get_close_matches(key, full_names(), n=1)
            raise TypeError(f"there is no setting {key!r}" + "".join(f"; did you mean {one!r}?" for one in guesses))
        elif value is not None:
            yield full_names().get(key, key), value


def plain(value: Any) -> Any:
    """What JSON lacks: paths, NumPy's values, ranges and the like."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)


def as_json(key: str, value: Any) -> str:
    try:
        return json.dumps(value, default=plain)
    except TypeError:
        raise TypeError(f"{key}: a config cannot hold a {type(value).__name__}") from None


def count(argument: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**32:
        raise ValueError(f"{argument}: expected a whole number from {least} up, not {value!r}")
    return int(value)


def configured(
    settings: Mapping[str, Any], table: Table, *, backend: str, threads: int | None, file: Path | None = None
) -> _native.Config:
    overrides = []
    for key, value in by_full_name(settings):
        if key.rpartition(".")[2] in COLUMN_KEYS:
            is_one = isinstance(value, str | Integral)
            value = table.name_of(key, value) if is_one else table.names_of(key, value)
        overrides.append((key, as_json(key, value)))
    return _native.Config(file, overrides, backend, 0 if threads is None else count("threads", threads, 1))
