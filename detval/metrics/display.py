"""What all results of the metrics and the analyses share: text, HTML and JSON."""

import html
from typing import Any

from detval.table import Table, format_value, plain


class Displayed:
    """A few single figures above a table."""

    def figures(self) -> dict[str, Any]:
        return {}

    def table(self) -> Table:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The figures and the table's `rows`, ready for strict JSON."""
        return plain({**self.figures(), "rows": self.table()})

    def heading(self) -> str:
        return ", ".join(f"{name} {format_value(value)}" for name, value in self.figures().items())

    def __str__(self) -> str:
        return f"{self.heading()}\n\n{self.table()}".lstrip("\n")

    def __repr__(self) -> str:
        return f"{self.heading()}\n\n{self.table()!r}".lstrip("\n")

    def _heading_html(self) -> str:
        return f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(self.heading())}</p>'

    def _repr_html_(self) -> str:
        return self._heading_html() + self.table()._repr_html_()
