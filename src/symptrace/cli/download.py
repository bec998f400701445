"""The `download` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import symptrace
from symptrace.cli.common import print_line, print_table


def download(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Put the files in this directory, to copy to another machine.")
    ] = None,
) -> None:
    """Fetch every model file now (570 MB), for a machine that then goes offline."""
    from symptrace.encoders.download import DIRECTORY_VARIABLE, format_size

    files = symptrace.download(out)
    rows = [(encoder, name, format_size(byte_count)) for encoder, name, byte_count, _ in files.iter_rows()]
    print_table(["Encoder", "File", "Size"], rows)
    print()
    if out is None:
        print_line("Every model file is verified and ready. symptrace needs no network on this machine.")
        print_line("For another machine, run `symptrace download --out DIR`.")
    else:
        print_line(f"Every model file is in {out}, and verified.")
        print_line(f"Copy it to the offline machine, and set {DIRECTORY_VARIABLE} to its path there.")
