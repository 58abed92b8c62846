"""The `engagecat` command."""

from engagecat.cli.command import main

__all__ = ["main"]
