"""Parsing for commands whose arguments are free text, in which `rm -rf` is two words."""

import os
import sys
from difflib import get_close_matches
from itertools import islice
from typing import Any

from pydantic import ValidationError
from typer.core import TyperCommand, TyperOption

from backscroll.cli.terminal import tell
from backscroll.errors import ExitCode, Problem


class TextCommand(TyperCommand):
    """An unknown `--option` is an error. An unknown `-word` is text, and the user is told so."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        known = {name: param for param in self.get_params(ctx) if isinstance(param, TyperOption) for name in param.opts}
        options: list[str] = []
        words: list[str] = []
        rest = iter(args)
        for argument in rest:
            name = argument.partition("=")[0]
            if argument == "--":
                words.extend(rest)
            elif argument in known and not known[argument].is_flag:
                value = list(islice(rest, 1)) or ctx.fail(f"Option {argument} needs a value.")
                options += [argument, *value]
            elif name in known or (name[:2] in known and name[2:].isdecimal()):
                options.append(argument)
            elif not (name.startswith("-") and name.strip("-") and name.split() == [name]):
                words.append(argument)
            elif name.startswith("--") or f"-{name}" in known:
                guesses = "".join(f" Did you mean {guess}?" for guess in get_close_matches(name, known, 1, 0.75))
                ctx.fail(f"No such option: {name}.{guesses} To use it as text, put -- before it.")
            else:
                tell(f"{argument} is not an option, so it counts as text.")
                words.append(argument)
        return super().parse_args(ctx, [*options, "--", *words])


def text_of(words: list[str], longest: int) -> str:
    """The words, or for `-` standard input, read only far enough to see that it is over `longest` characters."""
    if words != ["-"]:
        return os.fsencode(" ".join(words)).decode(errors="replace")
    return sys.stdin.buffer.read(4 * longest + 6).decode("utf-8-sig", errors="replace").rstrip("\r\n")


def refusal(option: str, error: ValidationError) -> Problem:
    """Say why a model refused an option's value."""
    fault = error.errors()[0]
    context = fault.get("ctx", {})
    if "expected" in context:
        cause = f"expected {context['expected']}, not {fault['input']!r}".replace("'", "")
    elif "max_length" in context:
        cause = f"at most {context['max_length']:,} {'characters' if isinstance(fault['input'], str) else 'values'}"
    else:
        cause = "it is empty" if "min_length" in context else str(context.get("error", fault["msg"]))
    return Problem(f"{option}: {cause}.", ExitCode.BAD_INPUT)
