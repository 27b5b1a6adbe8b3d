"""Files that lie beside conversations and are none themselves, whatever they look like. They are passed over."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath

from backscroll.importers.trees import Archive, Tree

_COMPANION = re.compile(
    r"""
      /(users?|login_history)\.json$                # An export's account details.
    | /file[-_][^/]*\.dat$                          # An upload to ChatGPT.
    | /tool-results/                                # Claude Code's large outputs, which their log brings in.
    | /\.gemini/tmp/[^/]+/(?!chats/)
    | /\.cursor/projects/[^/]+/(?!agent-transcripts/)
    | /\.copilot/session-state/[^/]+/(?!events\.jsonl$)
    | /opencode/(auth\.json$|(bin|log|snapshot|tool-output|worktree)/|storage/(?!session/))
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CHATGPT_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_CHATGPT_FILES = ("chat.html", "user.json", "export_manifest.json")
_CHATGPT_UPLOAD = re.compile(r"file[-_].*|.*\.dat")


def is_companion(file: PurePath) -> bool:
    return bool(_COMPANION.search(f"/{file.as_posix()}"))


def uploads(files: Sequence[PurePath], tree: Tree) -> set[PurePath]:
    """The files of a ChatGPT export other than its conversations. One may well be a training file.

    A folder that has only `conversations.json` of an export may be anyone's downloads, so there the names decide.
    """
    own = {file for file in files if _CHATGPT_CONVERSATIONS.fullmatch(file.name)}
    found: set[PurePath] = set()
    for folder in {file.parent for file in own if _has_trees(file, tree)}:
        whole = isinstance(tree, Archive) or any(folder / name in files for name in _CHATGPT_FILES)
        inside = (file for file in files if file.is_relative_to(folder))
        found.update(file for file in inside if whole or _CHATGPT_UPLOAD.fullmatch(file.name))
    return found - own


def _has_trees(file: PurePath, tree: Tree) -> bool:
    # Damage is reported when the file itself is read.
    with suppress(Exception), tree.open(file) as stream:
        return b'"mapping"' in stream.read(64 * 1024)
    return False
