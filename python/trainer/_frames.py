"""The library's frames on their way out, in the caller's kind."""

from collections.abc import Sequence
from typing import Any

from ._tables import Kind

# The columns of an output that hold classes.
LABEL_COLUMNS = ("prediction", "class", "against")


def to_arrow(frame: Any) -> Any:
    import pyarrow as pa

    table = pa.table(frame)
    # Few of PyArrow's functions take string views.
    columns = [column.cast(pa.string()) if column.type == pa.string_view() else column for column in table.columns]
    return pa.Table.from_arrays(columns, names=table.column_names)


def typed_labels(classes: Sequence[str]) -> list[Any]:
    """A checkpoint has its classes as text. They are booleans or numbers here if that loses no spelling."""
    if {name.lower() for name in classes} == {"true", "false"} and len(classes) == 2:
        return [name.lower() == "true" for name in classes]
    try:
        if all(str(int(name)) == name and abs(int(name)) < 2**63 for name in classes):
            return list(map(int, classes))
    except ValueError:
        pass
    try:
        numbers = list(map(float, classes))
    except ValueError:
        return list(classes)
    is_exact = all(
        name[-1].isdigit() and repr(number) in (name, f"{name}.0")
        for name, number in zip(classes, numbers, strict=True)
    )
    return numbers if is_exact and len(set(numbers)) == len(numbers) else list(classes)


def class_positions(column: Any, classes: Sequence[str]) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.index_in(column, value_set=pa.array(classes))


def with_typed_labels(table: Any, classes: Sequence[str], carried: int) -> Any:
    """The last `carried` columns are the caller's own, whatever their names."""
    import pyarrow as pa

    labels = pa.array(typed_labels(classes))
    for index, name in enumerate(table.column_names[: table.num_columns - carried]):
        if classes and name in LABEL_COLUMNS:
            table = table.set_column(index, name, labels.take(class_positions(table[index], classes)))
    return table


def of_kind(table: Any, kind: Kind, index: Any = None) -> Any:
    """From an Arrow table. For NumPy it is an array with named fields."""
    if kind == "pandas":
        frame = table.to_pandas()
        return frame if index is None else frame.set_axis(index)
    if kind == "polars":
        import polars as pl

        return pl.from_arrow(table)
    if kind == "numpy":
        import numpy as np

        columns = {name: table[name].to_numpy() for name in table.column_names}
        array = np.empty(len(table), [(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            array[name] = column
        return array
    return table


def of_records(records: list[dict[str, Any]], kind: Kind) -> Any:
    """A row for each record, with a column for each field that any has."""
    import pyarrow as pa

    names = dict.fromkeys(name for record in records for name in record)
    return of_kind(pa.table({name: [record.get(name) for record in records] for name in names}), kind)
