"""Runs the real program, in a pipe or on a terminal."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

from service.wire.requests import NewMessage, NewSession


def chat(id, *contents, **fields):
    messages = [NewMessage(("user", "assistant")[number % 2], content) for number, content in enumerate(contents)]
    return NewSession(chat_session_id=id, messages=messages, **fields)


def retain(client, *sessions):
    """Make sessions searchable, and return their ids."""
    published = client.publish(list(sessions))
    client.wait_until_searchable(published.sequence)
    return [session.id for session in published.sessions]


class Shell:
    def __init__(self, **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("BACKSCROLL_")}
        self.env = inherited | {"TERM": "xterm-256color", "COLUMNS": "100", "NO_COLOR": ""} | variables

    def start(self, *arguments, env=None, **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        command = [sys.executable, "-m", "backscroll", *map(str, arguments)]
        return subprocess.Popen(command, env=self.env | (env or {}), encoding="utf-8", **streams)

    def run(self, *arguments, code=0, input="", **env):
        with self.start(*arguments, env=env) as process:
            output, remarks = process.communicate(input, timeout=600)
        assert process.returncode == code, remarks
        return subprocess.CompletedProcess(arguments, code, output, remarks)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def on_terminal(self, *arguments, **env):
        screen, terminal = pty.openpty()
        with (
            self.start(*arguments, env=env, stdout=terminal, stderr=terminal) as process,
            os.fdopen(screen, "rb", 0) as seen,
        ):
            os.close(terminal)
            output = b""
            # Linux ends a terminal's output with an error.
            with suppress(OSError):
                while chunk := seen.read(65536):
                    output += chunk
        assert process.returncode == 0, output
        return output.decode().replace("\r\n", "\n")
