"""Finds the folders in which coding agents keep their logs on this machine."""

import os
from pathlib import Path


def agent_folders() -> dict[Path, str]:
    """Return each folder that exists, with its agent's name."""

    def home(variable: str, usual: str) -> Path:
        return Path(os.environ.get(variable) or Path.home() / usual)

    codex = home("CODEX_HOME", ".codex")
    known = {
        home("CLAUDE_CONFIG_DIR", ".claude") / "projects": "Claude Code",
        codex / "sessions": "Codex",
        codex / "archived_sessions": "Codex",
        home("GEMINI_CLI_HOME", ".") / ".gemini" / "tmp": "Gemini CLI",
        home("XDG_DATA_HOME", ".local/share") / "opencode": "OpenCode",
        home("COPILOT_HOME", ".copilot") / "session-state": "Copilot CLI",
        Path.home() / ".cursor" / "projects": "Cursor",
    }
    return {folder: agent for folder, agent in known.items() if folder.is_dir()}
