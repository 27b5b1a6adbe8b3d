"""Times the web page in headless Chromium: results while typing, and opening a short and a long session.

    python -m benchmarks.web [--sessions 5000] [--runs 15]

It generates its sessions, and starts an installation as the tests do. Times are taken in the page, from the key press
or the click to the frame that shows the answer. Those for typing include the page's pause for a further key.
"""

import argparse
import random
import statistics
import tempfile
from itertools import accumulate
from pathlib import Path

from playwright.sync_api import Page

from tests import harness
from tests.web.browser import CHROMIUM, chromium, sign_in

LENGTHS = {"short": 50, "long": 50_000}

_RANDOM = random.Random(7)
_WORDS = ["".join(_RANDOM.choices("etaoinshrdlucmfwyp", k=_RANDOM.randint(4, 9))) for _ in range(20_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))

# Sets window.elapsed to a promise of the time from an event until a new element matches and has been painted.
_STOPWATCH = """([type, selector]) => {
    const old = document.querySelector(selector);
    window.elapsed = new Promise((resolve) => addEventListener(type, ({timeStamp}) => {
        const look = () => {
            const found = document.querySelector(selector);
            if (found && found !== old) setTimeout(() => resolve(performance.now() - timeStamp));
            else requestAnimationFrame(look);
        };
        requestAnimationFrame(look);
    }, {once: true, capture: true}));
}"""


def messages(count: int) -> list[str]:
    """Words of Zipf's frequencies. Every other message is Markdown, which costs the page a second request."""
    texts = (" ".join(_RANDOM.choices(_WORDS, cum_weights=_ZIPF, k=25)) for _ in range(count))
    return [f"**Answer**\n\n- {text}" if index % 2 else text for index, text in enumerate(texts)]


def publish(member: harness.Member, sessions: int) -> None:
    for start in range(0, sessions, 500):
        numbers = range(start, min(start + 500, sessions))
        member.publish(*(harness.session(str(number), *messages(10)) for number in numbers))
    for name, length in LENGTHS.items():
        texts = messages(length)
        texts[length // 2] += f" needle{name}"
        member.publish(harness.session(name, *texts))
    member.catch_up()


def time_typing(page: Page, runs: int) -> list[float]:
    times = []
    for _ in range(runs):
        page.goto("/")
        page.locator(".result").first.wait_for()
        for character in " ".join(_RANDOM.sample(_WORDS[:500], 2)):
            page.evaluate(_STOPWATCH, ["keydown", ".result, #results-end .state"])
            page.keyboard.type(character)
            times.append(page.evaluate("window.elapsed"))
    return times


def time_opening(page: Page, name: str, runs: int) -> list[float]:
    times = []
    for _ in range(runs):
        page.goto(f"/?q=needle{name}")
        page.evaluate(_STOPWATCH, ["click", ".target mark"])
        page.locator(".result").click()
        times.append(page.evaluate("window.elapsed"))
    return times


def report(what: str, times: list[float]) -> None:
    slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"{what:<36} median {statistics.median(times):5.0f} ms   95th percentile {slow:5.0f} ms   n={len(times)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sessions", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=15, help="at least 2")
    options = parser.parse_args()
    if not CHROMIUM:
        parser.error("there is no chromium on PATH")
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.servers(Path(folder)) as urls,
        harness.Installation(*urls, Path(folder) / "installation") as installation,
    ):
        member = installation.project().member(operator=True)
        publish(member, options.sessions)
        with chromium() as browser:
            page = browser.new_page(base_url=installation.url)
            sign_in(page, member.key)
            report(f"Key to results, {options.sessions:,} sessions", time_typing(page, options.runs))
            for name, length in LENGTHS.items():
                report(f"Click to match, {length:,} messages", time_opening(page, name, options.runs))


if __name__ == "__main__":
    main()
