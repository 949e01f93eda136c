"""The caller's tables on their way in. NumPy and PyArrow are imported late, so that the command starts quickly."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["pandas", "polars", "numpy", "arrow"]

# The cells that are transposed at a time, few enough to stay in cache.
TILE_CELLS = 1 << 15


def is_frame_of(library: str, value: object) -> bool:
    """A library that was never imported has made no frame."""
    return isinstance(value, getattr(sys.modules.get(library), "DataFrame", ()))


def numbered(width: int) -> list[str]:
    return [f"x{index}" for index in range(width)]


@dataclass(frozen=True)
class Table:
    source: Any = None
    """An Arrow table or a path; None where the config names the table."""
    kind: Kind = "arrow"
    """What to give back."""
    index: Any = None
    """A pandas frame's."""
    names: list[str] | None = None
    """Unknown for a file."""
    categorical: list[str] = field(default_factory=list)
    """The columns whose type says that they are categories."""

    def name_of(self, argument: str, column: object) -> str:
        """A whole number is a column's label if there is such a label, and else its position from 0."""
        if isinstance(column, str):
            return column
        if isinstance(column, bool) or not isinstance(column, Integral):
            raise TypeError(f"{argument}: expected a column's name or position, not {type(column).__name__}")
        if self.names is None:
            raise TypeError(f"{argument}: give a file's columns by name; with no header, the first is 'column_1'")
        if str(column) in self.names:
            return str(column)
        if not -len(self.names) <= int(column) < len(self.names):
            raise ValueError(f"{argument}: there is no column {column}; they run from 0 to {len(self.names) - 1}")
        return self.names[int(column)]

    def names_of(self, argument: str, columns: object) -> list[str]:
        several = columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
        return [self.name_of(argument, column) for column in several]

    def with_target(self, argument: str, values: Any, label: object) -> "Table":
        """With one more column, which is named `label` if that is a name and is free."""
        if self.names is None:
            raise TypeError(f"{argument}: with a file, give the name of one of its columns")
        if getattr(values, "ndim", 1) != 1 or not hasattr(values, "__len__"):
            raise TypeError(f"{argument}: expected a column's name, or one value for each row")
        if len(values) != len(self.source):
            raise ValueError(f"{argument}: has {len(values)} values, and the table has {len(self.source)} rows")
        name = (label.strip() if isinstance(label, str) else "") or "target"
        taken = {other.strip() for other in self.names}
        while name in taken:
            name += "_"
        source = self.source.append_column(name, readable(to_column(values)))
        return replace(self, source=source, names=[*self.names, name])


def to_table(argument: str, value: Any, names: Callable[[int], list[str]] = numbered, index: str = "none") -> Table:
    """`names` is for an array's columns. `index` picks the named levels of a pandas index that become columns."""
    if value is None or isinstance(value, str | os.PathLike):
        return Table(value)
    import numpy as np
    import pyarrow as pa

    if is_frame_of("pandas", value):
        columns = [*value.items(), *index_levels(value, index)]
        table = of_columns([str(name) for name, _ in columns], [column for _, column in columns], "pandas")
        return replace(table, index=value.index)
    if isinstance(value, Mapping):
        return of_columns(list(map(str, value)), value.values(), "arrow")
    if hasattr(value, "__arrow_c_stream__") and len(getattr(value, "shape", (0, 0))) == 2:
        try:
            arrow = pa.table(value)
        except pa.ArrowException as error:
            raise TypeError(f"{argument}: cannot be read as an Arrow table: {error}") from error
        return of_columns(arrow.column_names, arrow.columns, "polars" if is_frame_of("polars", value) else "arrow")
    array: Any = value if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    if array.dtype.names and array.ndim == 1:
        return of_columns(list(array.dtype.names), [array[name] for name in array.dtype.names], "numpy")
    if array.ndim != 2:
        given = f"an array of shape {array.shape}" if array.ndim else type(value).__name__
        raise TypeError(f"{argument}: expected a pandas, Polars or Arrow table, a 2-D array or a path, not {given}")
    return of_columns(names(array.shape[1]), column_major(array).T, "numpy")


def index_levels(frame: Any, wanted: str) -> list[tuple[object, Any]]:
    """A level that repeats can show which rows belong together. One that does not only numbers them."""
    names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    levels = [(name, frame.index.get_level_values(name)) for name in names if wanted != "none"]
    return [(name, level) for name, level in levels if wanted == "all" or not level.is_unique]


def column_major(array: Any) -> Any:
    import numpy as np

    if array.flags.f_contiguous:
        return array
    copy = np.empty_like(array, order="F")
    step = max(TILE_CELLS // array.shape[1], 64)
    for start in range(0, len(array), step):
        copy[start : start + step] = array[start : start + step]
    return copy


def of_columns(names: list[str], columns: Iterable[Any], kind: Kind) -> Table:
    import pyarrow as pa

    arrays = [to_column(column) for column in columns]
    categorical = [name for name, array in zip(names, arrays, strict=True) if pa.types.is_dictionary(array.type)]
    source = pa.Table.from_arrays([readable(array) for array in arrays], names=names)
    return Table(source, kind, names=names, categorical=categorical)


def to_column(values: Any) -> Any:
    """As Arrow, sharing the memory of numbers. What Arrow cannot hold is spelled, as a file would have it."""
    import numpy as np
    import pyarrow as pa

    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    dtype = getattr(values, "dtype", None)
    try:
        if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
            # The library takes NaN for missing, so nothing need look for it here.
            return pa.array(np.asanyarray(values))
        if not hasattr(values, "isna") and hasattr(values, "__arrow_c_stream__"):
            return pa.chunked_array(values)
        array = pa.array(values, from_pandas=True)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return array
    except (pa.ArrowException, OverflowError):
        pass
    return spelled(values)


def is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def spelled(cells: Any) -> Any:
    import pyarrow as pa

    missing = cells.isna() if hasattr(cells, "isna") else map(is_missing, cells)
    return pa.array([None if lacks else str(cell) for cell, lacks in zip(cells, missing, strict=True)], pa.string())


def readable(array: Any) -> Any:
    """In a layout that the library's Polars takes as it is."""
    import pyarrow as pa

    if isinstance(array.type, pa.BaseExtensionType):
        array = spelled(array.to_pylist())
    elif pa.types.is_dictionary(array.type):
        array = decoded(pa.chunked_array(array) if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))
    return array.cast(pa.string_view()) if array.type in (pa.string(), pa.large_string()) else array


def decoded(array: Any) -> Any:
    import pyarrow as pa

    def levels(chunk: Any) -> Any:
        values = readable(chunk.dictionary)
        return values.cast(pa.large_string()) if values.type == pa.string_view() else values

    chunks = [levels(chunk).take(chunk.indices) for chunk in array.chunks]
    return pa.chunked_array(chunks) if chunks else pa.nulls(0)
