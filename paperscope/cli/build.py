"""The commands that build a benchmark."""

from typer import Typer


def register(app: Typer) -> None:
    pass
