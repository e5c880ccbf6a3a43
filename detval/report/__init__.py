"""One HTML page for exploring a result."""

from detval.report.page import render

__all__ = ["render"]
