"""Install Backscroll in a new environment outside the checkout, and use it as a newcomer would.

Usage: check_install.py WHEEL_OR_URL
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen


def check_web_page(url: str) -> None:
    page = urlopen(url, timeout=30).read().decode()
    assets = re.findall(r'(?:src|href)="([^"]+\.(?:js|css)(?:\?[^"]*)?)"', page)
    assert assets, f"the web page names no script or style sheet:\n{page}"
    for asset in assets:
        assert urlopen(urljoin(url, asset), timeout=30).read(), f"{asset} is empty"


def check(package: str, folder: Path) -> None:
    venv.create(folder / "env", with_pip=True)
    subprocess.run([folder / "env/bin/pip", "install", "--quiet", package], check=True)
    backscroll = folder / "env/bin/backscroll"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("BACKSCROLL_", "PYTHON"))}
    env["BACKSCROLL_DATA"] = str(folder / "data")

    command = [backscroll, "up", "--demo", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as up:
        try:
            ready = next((line for line in up.stdout if "is ready at" in line), None)
            assert ready, "`up` ended before it was ready"
            check_web_page(ready.split()[-1])
            found = subprocess.check_output([backscroll, "search", "--json", "charged twice"], cwd=folder, env=env)
            assert json.loads(found)["items"][0]["chatSessionId"] == "demo-double-charge", found
        finally:
            up.terminate()
    assert up.returncode == 0, f"`up` ended with status {up.returncode}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(sys.argv[1], Path(scratch))
    print("The installed package runs `up --demo`, serves the web page and answers a search.")
