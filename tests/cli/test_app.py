import socket

import pytest

from backscroll.cli.app import MODULES
from tests.cli.shell import Shell


def test_the_help_lists_every_command():
    listed = {line.split()[0] for line in Shell().run("--help").stdout.splitlines() if line.startswith("  ")}
    assert listed >= MODULES.keys()
    assert Shell().run("--version").stdout.startswith("backscroll ")


def test_the_shell_completes_commands_and_values():
    def completions(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1), "_BACKSCROLL_COMPLETE": "complete_bash"}
        return Shell().run(**words).stdout.split()

    assert completions("backscroll sea") == ["search"]
    assert completions("backscroll search word --scope ti") == ["titles"]


def test_a_search_imports_nothing_of_the_server(shell):
    report = shell.run("search", "walrus", code=1, PYTHONPROFILEIMPORTTIME="1").stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}
    assert "pydantic" in packages
    assert not packages & {"asyncio", "sqlalchemy", "opensearchpy", "starlette", "numpy", "indexer", "mappings"}


@pytest.mark.parametrize(
    ("arguments", "env", "code", "said"),
    [
        (["list"], {"BACKSCROLL_KEY": "wrong"}, 4, "BACKSCROLL_KEY"),
        (["list"], {"BACKSCROLL_KEY": ""}, 4, "backscroll up"),
        (["list", "--source", "mail"], {}, 2, "mail"),
        (["list", "--after", "soon", "--json"], {}, 2, "--after"),
        (["search", "x" * 9000], {}, 2, "8 KB"),
        (["show", "missing"], {}, 3, "session"),
        (["show", "../../projects"], {}, 3, "session"),
        (["note", "missing", "text"], {}, 3, "session"),
    ],
)
def test_a_failure_is_one_line_and_its_exit_code_tells_the_kind(shell, arguments, env, code, said):
    failed = shell.run(*arguments, code=code, **env)
    [line] = failed.stderr.splitlines()
    assert said in line
    assert failed.stdout == ""


def test_an_unreachable_server_gets_one_line_with_the_remedy():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        [line] = Shell(BACKSCROLL_URL=url, BACKSCROLL_KEY="key").run("list", code=5).stderr.splitlines()
    assert url in line
    assert "backscroll up" in line
