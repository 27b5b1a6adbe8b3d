"""The web page in headless Chromium, from a key or a click to the frame that shows the answer."""

from benchmarks import report
from benchmarks.bench import Bench
from benchmarks.corpus import OWNER, Message
from tests.web.browser import chromium, sign_in

LENGTHS = (50, 50_000)

# Sets window.elapsed to a promise of the seconds from an event until an element's text is new and has been painted.
_STOPWATCH = """([type, selector]) => {
    const text = () => document.querySelector(selector)?.innerHTML;
    const old = text();
    window.elapsed = new Promise((resolve) => addEventListener(type, ({timeStamp}) => {
        const seconds = () => (performance.now() - timeStamp) / 1000;
        const look = () => {
            if (text() !== old) setTimeout(() => resolve(seconds()));
            else if (seconds() > 1) resolve(null);
            else requestAnimationFrame(look);
        };
        requestAnimationFrame(look);
    }, {once: true, capture: true}));
}"""


def typing(bench: Bench) -> None:
    """The web page: from a key to its results, and opening a short and a long session."""
    bench.load_all()
    queries, runs = bench.queries(), bench.options.rounds // 10 + 1
    samples: dict[str, list[float]] = {"A key, until its results": []}
    with chromium() as browser, bench.backscroll.scratch() as project:
        page = browser.new_page(base_url=project.url)
        sign_in(page, bench.backscroll.loaded.keys[OWNER])
        for _ in range(runs):
            page.goto("/")
            page.locator(".result").first.wait_for()
            for character in queries.draw("pair").q:
                page.evaluate(_STOPWATCH, ["keydown", "#results"])
                page.keyboard.type(character)
                samples["A key, until its results"] += filter(None, [page.evaluate("window.elapsed")])

        page = browser.new_page(base_url=project.url)
        sign_in(page, project.keys[OWNER])
        messages = [Message(one.role, one.content[:1_000]) for one in bench.corpus.messages(LENGTHS[0])]
        for length in LENGTHS:
            whole = messages * (length // len(messages))
            project.retain(
                str(length), [*whole[: length // 2], Message("user", f"needle{length}"), *whole[length // 2 :]]
            )
            times = samples[f"A click, until the match among {length:,} messages"] = []
            for _ in range(runs):
                page.goto(f"/?q=needle{length}")
                page.evaluate(_STOPWATCH, ["click", ".target .body"])
                page.locator(".result").click()
                times.append(page.evaluate("window.elapsed") or 1)
    report.latencies("The web page", samples, "A key that changes no result is not counted.", compared=False)
