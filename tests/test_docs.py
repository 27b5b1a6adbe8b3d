"""Runs the `sh` and `python` examples of the manual, but for those after a `<!-- not run: reason -->` comment.

A page's examples run in order, in one folder and on one project that holds the demo sessions.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from backscroll.client import Client
from backscroll.demo import publish_demo

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXCUSE = re.compile(r"<!-- not run: \S.*-->", re.DOTALL)
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def examples(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8")) if page.exists() else []
    return [
        token
        for before, token in zip([None, *tokens], tokens, strict=False)
        if token.type == "fence" and token.info in INTERPRETERS and not (before and EXCUSE.match(before.content))
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_work(page, installation, project, tmp_path):
    key = project.key("you", operator=True)
    with Client(installation.url, key) as client:
        client.wait_until_searchable(publish_demo(client))
    env = installation.env | {
        "BACKSCROLL_URL": installation.url,
        "BACKSCROLL_KEY": key,
        "BACKSCROLL_PROJECT": project.id,
        "HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    for example in examples(page):
        command = [*INTERPRETERS[example.info], example.content]
        ran = subprocess.run(command, cwd=tmp_path, env=env, input="", capture_output=True, text=True, timeout=120)
        assert ran.returncode == 0, f"{page.name}:{example.map[0] + 1}\n{example.content}\n{ran.stdout}{ran.stderr}"
