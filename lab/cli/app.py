"""The entry point of the `lab` command, and the one place where its errors are caught."""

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
from lab.cli.output import error_document, print_error, print_json
from lab.errors import InputError, LabError, MachineError, as_lab_error


def make_app(only: str | None = None) -> typer.Typer:
    """Build the Typer application.

    If `only` names a command, the other commands are left out, since each adds start-up time.
    """
    # The help is plain text, since importing Rich would take most of `lab --help`'s time budget.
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
    """Run the command line, and turn any error into a message and an exit code."""
    if os.name != "posix":
        _fail(InputError("Lab runs on Linux and macOS.", "On Windows, run it under WSL 2."))
    # A CI runner cancels a job with SIGTERM, which must remove containers just as Ctrl-C does.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)
    streams.guard_standard_streams()
    # Garbage collection during imports and at exit is a fifth of lab's overhead on a cached run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Pydantic would otherwise search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    try:
        code = make_app(next(iter(sys.argv[1:]), None))(prog_name="lab", standalone_mode=False)
        if code == _Interrupted.exit_code:  # Typer turns Ctrl-C into this code.
            raise KeyboardInterrupt
        sys.stdout.flush()
        sys.exit(code if isinstance(code, int) else 0)
    except streams.OutputLost as lost:
        if isinstance(lost.error, BrokenPipeError):  # as in `lab list | head`
            sys.exit(128 + signal.SIGPIPE)
        advice = "Redirect the output to a writable file or pipe. Finished work is kept."
        _fail(MachineError(f"Cannot write to standard output: {lost.error.strerror}.", advice))
    except (KeyboardInterrupt, typer.Abort):
        _fail(_Interrupted("Interrupted.", "Finished work is kept."))
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "lab")
        _fail(InputError(error.format_message(), f"See `{command} --help`."))
    except (LabError, OSError) as error:
        _fail(as_lab_error(error))
    except Exception as error:
        # An uncaught exception would exit with 1, which lab reserves for an unexpected verdict.
        if os.environ.get("LAB_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        advice = "This is a bug in lab. LAB_DEBUG=1 shows the traceback for a report."
        _fail(LabError(f"{type(error).__name__}: {error}", advice))


def _fail(error: LabError) -> NoReturn:
    if "--json" in sys.argv:
        with suppress(streams.OutputLost):
            print_json(error_document(error))
    print_error(error)
    sys.exit(error.exit_code)
