"""The `zoomies` command."""

from zoomies.cli.program import main, run

__all__ = ["main", "run"]
