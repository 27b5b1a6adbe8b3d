"""The shell command that takes up a coding agent's session again."""

import re
import shlex

from service.wire.answers import Item

_COMMANDS = {
    "claude-code": "claude --resume",
    "codex": "codex resume",
    "copilot-cli": "copilot --resume",
    "cursor": "cursor-agent --resume",
    "gemini-cli": "gemini --resume",
    "opencode": "opencode --session",
}
# Nothing else may pass: a leading dash would make the id an option, and a subagent's `parent/agent` cannot be resumed.
_AGENT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")


def resume_command(item: Item) -> str | None:
    """Return the command for the viewer's own session. Another member's is not on the viewer's machine."""
    if not (item.owned_by_viewer and item.origin in _COMMANDS and _AGENT_ID.fullmatch(item.chat_session_id)):
        return None
    command = f"{_COMMANDS[item.origin]} {item.chat_session_id}"
    folder = item.metadata.get("cwd", "")
    # Shells disagree on what a backslash means inside quotes, so no quoting makes one safe.
    if folder.startswith("/") and folder.isprintable() and "\\" not in folder:
        return f"cd {shlex.quote(folder)} && {command}"
    return command
