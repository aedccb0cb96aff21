"""The `lab` command, and the one place where its errors are caught."""

import atexit
import gc
import importlib
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from lab import __version__
from lab.cli import options, streams
from lab.cli.help import EXAMPLES, HelpGroup
from lab.cli.output import error_document, print_json, say_error
from lab.errors import InputError, LabError, MachineError, explained


def make_app(only: str | None = None) -> typer.Typer:
    """With `only` naming a command, the others are left out: each costs start-up time."""
    # Plain help: Rich alone would take most of the time that `lab --help` may.
    app = typer.Typer(cls=HelpGroup, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_root)
    for name in [only] if only in EXAMPLES else list(EXAMPLES):
        module = f"lab.cli.{name}_" if name in ("import", "list") else f"lab.cli.{name}"
        app.command(name, cls=options.Command)(importlib.import_module(module).command)
    return app


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Rebuild the environment of a TVM bug report, run it, and bisect it."""
    if version or context.invoked_subcommand is None:
        print(f"lab {__version__}" if version else context.get_help())
        raise typer.Exit


class _Interrupted(LabError):
    kind = "interrupted"
    exit_code = 130


def main() -> NoReturn:
    if os.name != "posix":
        _fail(InputError("Lab runs on Linux and macOS.", "On Windows, run it under WSL 2."))
    # A CI runner cancels with SIGTERM, and containers must go then too.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)
    streams.guard()
    # Collecting while modules load, and again on the way out, is a fifth of what a warm run adds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # It would search every package for one.
    try:
        code = make_app(next(iter(sys.argv[1:]), None))(prog_name="lab", standalone_mode=False)
        if code == _Interrupted.exit_code:  # Typer turns Ctrl-C into this code.
            raise KeyboardInterrupt
        sys.stdout.flush()
        sys.exit(code if isinstance(code, int) else 0)
    except streams.OutputLost as lost:
        if isinstance(lost.error, BrokenPipeError):  # as in `lab list | head`
            sys.exit(128 + signal.SIGPIPE)
        advice = "Send it somewhere that can take it. Finished work is kept."
        _fail(MachineError(f"Cannot write to standard output: {lost.error.strerror}.", advice))
    except (KeyboardInterrupt, typer.Abort):
        _fail(_Interrupted("Interrupted.", "Finished work is kept."))
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "lab")
        _fail(InputError(error.format_message(), f"See `{command} --help`."))
    except (LabError, OSError) as error:
        _fail(explained(error))
    except Exception as error:
        # Python's own exit code would be 1, which means a verdict here.
        if os.environ.get("LAB_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        advice = "This is a bug in lab. LAB_DEBUG=1 shows the traceback for a report."
        _fail(LabError(f"{type(error).__name__}: {error}", advice))


def _fail(error: LabError) -> NoReturn:
    if "--json" in sys.argv:
        with suppress(streams.OutputLost):
            print_json(error_document(error))
    say_error(error)
    sys.exit(error.exit_code)
