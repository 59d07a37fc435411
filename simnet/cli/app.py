"""The `simnet` command: its subcommands, its log and its exit status."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated, NoReturn

import typer

from nodes.errors import InputError
from simnet.cli.animate import animate
from simnet.cli.attach import attach
from simnet.cli.files import fuse, locate
from simnet.cli.replay import replay
from simnet.cli.run import run, scenarios
from simnet.cli.sweep import sweep

FAILED, BAD_INPUT = 1, 2

# Plain help, because Rich's takes longer to import than all the rest.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from simnet import __version__

        print(f"simnet {__version__}")
        raise typer.Exit


@app.callback()
def _simnet(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Simulate sensor networks, and fuse the readings of sensors whose quality is unknown."""


app.command()(run)
app.command()(scenarios)
app.command()(sweep)
app.command()(locate)
app.command()(fuse)
app.command()(attach)
app.command()(replay)
app.command()(animate)


class _StandardError(logging.Handler):
    """Looks up the stream for each line, so that a progress bar can keep the log above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        print(label + self.format(record), file=sys.stderr, flush=True)


def main() -> None:
    """Run the command line. A failure is one message, unless SIMNET_DEBUG asks for a traceback."""
    # Searching the libraries' objects for garbage, as they load and again at exit, would be a
    # quarter of a short run.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not fail an ASCII terminal
    for package in ("simnet", "nodes"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers = [_StandardError()]
    try:
        app(prog_name="simnet")
    except Exception as error:
        if os.environ.get("SIMNET_DEBUG"):
            raise
        _fail(error)


def _fail(error: Exception) -> NoReturn:
    message = str(error)
    if not isinstance(error, InputError | OSError | ImportError):
        message = f"{type(error).__name__}: {error}. Set SIMNET_DEBUG=1 to see where."
    print(f"Error: {message}", *getattr(error, "__notes__", ()), file=sys.stderr)
    sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
