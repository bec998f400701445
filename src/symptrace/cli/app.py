"""The commands, in the order in which the help lists them."""

from typing import Annotated

import typer

from symptrace.cli import (
    compare,
    convert,
    demo,
    describe,
    download,
    erisk,
    evaluate,
    explain,
    features,
    predict,
    replay,
    screen,
    search,
    serve,
    study,
    study_imports,
    train,
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    screen.screen,
    convert.convert,
    train.train,
    predict.predict,
    replay.replay,
    evaluate.evaluate,
    explain.explain,
    features.features,
    describe.describe,
    compare.compare,
    search.search,
    erisk.erisk,
):
    app.command(no_args_is_help=True)(command)
study.commands.add_typer(study_imports.commands)
app.add_typer(study.commands, name="study")
app.command(no_args_is_help=True)(serve.serve)
app.command()(demo.demo)
app.command()(download.download)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"symptrace {version('symptrace')}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Evidence of depression symptoms in post histories, and early decisions on whom a professional should look at.

    A research and review aid, never a diagnosis. People's posts need their consent or a licence.
    """
