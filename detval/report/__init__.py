"""One self-contained HTML page about a result."""

from detval.report.page import render

__all__ = ["render"]
