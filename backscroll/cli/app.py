"""The `backscroll` command. A command's module is imported only when that command is wanted."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from backscroll.cli.terminal import examples, tell
from backscroll.errors import Problem

# The sections of the help, each with its commands and their modules in this package.
SECTIONS = {
    "Get started": {"up": "up", "import": "importing", "export": "export", "mcp": "mcp"},
    "Search and read": {"search": "find", "list": "find", "count": "count", "show": "read", "note": "read"},
    "Change": {**dict.fromkeys(("tag", "rename", "share", "archive", "delete"), "change"), "redact": "redact"},
    "Operate": {
        **dict.fromkeys(("serve", "migrate"), "serve"),
        **dict.fromkeys(("status", "indexer", "reindex", "verify"), "operate"),
        **dict.fromkeys(("backup", "restore", "scrub"), "backup"),
        "admin": "admin",
        "eval": "evaluate",
    },
}
MODULES = {command: module for section in SECTIONS.values() for command, module in section.items()}
GROUPS = {"admin"}


class LazyGroup(TyperGroup):
    """Typer keeps its Click classes private, hence `Any` in these overrides."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Typer lists commands, and suggests one for a typo, from these keys.
        self.commands: dict[str, Any] = dict.fromkeys(MODULES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in MODULES and self.commands[cmd_name] is None:
            holder = typer.Typer(rich_markup_mode=None)
            module = import_module(f"backscroll.cli.{MODULES[cmd_name]}")
            holder.add_typer(module.app, name=cmd_name if cmd_name in GROUPS else "")
            self.commands.update(typer.main.get_group(holder).commands)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, MODULES))
        for heading, names in SECTIONS.items():
            rows = [(name.ljust(width), self.get_command(ctx, name).get_short_help_str(120)) for name in names]
            with formatter.section(heading):
                formatter.write_dl(rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write_paragraph()
        formatter.write_text(self.epilog)

    def invoke(self, ctx: Any) -> None:
        try:
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has all that it wants. Python flushes once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


app = typer.Typer(
    cls=LazyGroup,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples(
        "backscroll up --demo",
        "backscroll import",
        "backscroll search connection timeout",
        "backscroll search --help",
    ),
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("backscroll", version("backscroll"))
        raise typer.Exit


@app.callback()
def backscroll(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Search retained chat and agent sessions."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="backscroll")
    except Problem as problem:
        tell(f"backscroll: {problem.message}")
        sys.exit(problem.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
