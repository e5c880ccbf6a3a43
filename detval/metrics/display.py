"""What all results of the metrics and the analyses share: text, HTML and JSON."""

import html
from collections.abc import Iterator
from typing import Any

from detval.utils.table import Table, plain
from detval.utils.text import format_value


class Displayed:
    """A few single figures above a table."""

    def scalars(self) -> dict[str, Any]:
        return {}

    def table(self) -> Table:
        raise NotImplementedError

    def shown(self) -> list[Table]:
        """What is printed below the heading."""
        return [self.table()]

    def document(self) -> dict[str, Any]:
        """What `to_dict` gives, with its tables still as columns."""
        return {**self.scalars(), "rows": self.table()}

    def to_dict(self) -> dict[str, Any]:
        """The figures and the tables' rows, ready for strict JSON.

        >>> list(result.errors().to_dict())
        ['empty_classes', 'iou', 'background_iou', 'rows']
        """
        return plain(self.document())

    def heading(self) -> str:
        return ", ".join(f"{name} {format_value(value)}" for name, value in self.scalars().items())

    def text_pieces(self) -> Iterator[str]:
        if heading := self.heading():
            yield heading
        for index, table in enumerate(self.shown()):
            yield from [""] * bool(heading or index)
            yield from table.text_pieces()

    def __str__(self) -> str:
        return "\n".join(self.text_pieces())

    def __repr__(self) -> str:
        return "\n\n".join([self.heading(), *map(repr, self.shown())]).lstrip("\n")

    def _repr_html_(self) -> str:
        heading = f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(self.heading())}</p>'
        return heading + "".join(table._repr_html_() for table in self.shown())
