"""The library's JSON, as objects."""

import json
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from . import _native


def wrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return Record(value)
    return [wrapped(item) for item in value] if isinstance(value, list) else value


class Record(Mapping[str, Any]):
    """Fields of the command's JSON, by attribute or by key."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __getitem__(self, name: str) -> Any:
        return wrapped(self._fields[name])

    def __getattr__(self, name: str) -> Any:
        # Unpickling asks for names before there are any fields.
        if not name.startswith("_") and name in self._fields:
            return self[name]
        raise AttributeError(f"{type(self).__name__} has no field {name!r}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._fields!r})"

    def to_dict(self) -> dict[str, Any]:
        """A copy in plain dictionaries and lists."""
        fields: dict[str, Any] = json.loads(json.dumps(self._fields))
        return fields


class Document(Record):
    """A whole result. It prints as the command prints it, and a notebook shows its report if it has one."""

    notes: list[str]
    report: str | None
    """The report, as one HTML page."""

    def __init__(self, document: _native.Document) -> None:
        super().__init__(json.loads(document.json))
        self._text = document.text
        self.report = document.html

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str | None:
        if not self.report:
            return None
        # In a frame of its own, the page's styles and script cannot reach the notebook. Without a base, its links to
        # its own sections would load the notebook's address there.
        page = escape(f'<base href="about:srcdoc">{self.report}')
        look = "width: 100%; height: 80vh; border: 0"
        return f'<iframe title="Report" sandbox="allow-scripts" style="{look}" srcdoc="{page}"></iframe>'
