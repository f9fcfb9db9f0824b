"""The command line: finds the command, and turns the user's errors into one line."""

import importlib
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

from fastbandit import __version__
from fastbandit.text import for_terminal

# Each is the `command` of the module of that name, imported only when it is run.
_SUMMARIES = {
    "study": "Compare bandit policies by their regret over many episodes.",
    "select": "Choose the columns of a table that best predict its target.",
    "evaluate": "Estimate what policies would earn, from the log of another.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUMMARIES:
            return None
        return importlib.import_module(f"{__name__}.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise click.Abort from None  # click's own handler would add an empty line


@click.group(
    cls=_LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.pass_context
def group(context: click.Context) -> None:
    """Fast contextual bandits, regret studies and wrapper feature selection."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
        return
    from fastbandit.progress import compile_notice

    context.with_resource(compile_notice())
    context.with_resource(warnings.catch_warnings())
    warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")


def main(args: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # spell out what the terminal cannot print
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return group.main(args, "fastbandit", standalone_mode=False) or 0
    except click.Abort:
        _say("interrupted")
        return 130
    except click.ClickException as error:
        _say(f"error: {error.format_message()}")
        return error.exit_code
    except (ValueError, OSError, MemoryError) as error:
        _say(f"error: {_cause(error)}")
        return 1


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"not enough memory. {error}"
    return str(error)


def _say(message: str) -> None:
    line = " ".join(filter(None, map(str.strip, message.splitlines())))
    click.echo(f"fastbandit: {for_terminal(line)}", err=True)
