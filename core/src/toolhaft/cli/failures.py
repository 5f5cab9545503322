"""Turns exceptions and log records into single lines."""

import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import click

from toolhaft.cli.output import note
from toolhaft.errors import ToolhaftError

# From 8.2, click shows the help of a group that is given no command by raising this.
_HELP_SHOWN = getattr(click.exceptions, "NoArgsIsHelpError", click.exceptions.Exit)


def describe(error: BaseException) -> str:
    """What went wrong, in one line."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, click.ClickException):
        text = error.format_message()
    elif isinstance(error, ToolhaftError):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return re.sub(r"\n\s*", " ", text.strip())


class _OneLineHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        note(f"log: {record.getMessage()}{f': {describe(error)}' if error else ''}")


@contextmanager
def reported(debug: bool) -> Iterator[None]:
    """Print warnings and a failure as one line each. With `debug`, leave them their tracebacks."""
    handler = logging.StreamHandler() if debug else _OneLineHandler(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        yield
    except (click.exceptions.Exit, _HELP_SHOWN, BrokenPipeError):
        raise
    except (click.Abort, KeyboardInterrupt):
        note("error: interrupted")
        raise click.exceptions.Exit(130) from None
    except click.UsageError as error:
        hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
        note(f"error: {describe(error)}{hint}")
        raise click.exceptions.Exit(error.exit_code) from None
    except Exception as error:
        if debug:
            traceback.print_exception(error)
        note(f"error: {describe(error)}")
        raise click.exceptions.Exit(getattr(error, "exit_code", 1)) from None
    finally:
        logging.root.removeHandler(handler)
