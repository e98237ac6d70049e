"""The `evenhand monitor` commands."""

import typer

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="The runtime guard: serve, replay and status.")
