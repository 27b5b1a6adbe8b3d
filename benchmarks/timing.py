"""Taking times and summing them up."""

import math
import random
import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median

p50 = median


def p99(samples: Sequence[float]) -> float:
    """By nearest rank, so it is the slowest of fewer than 100 samples."""
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def interleave(cases: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Run each case once a round, in a new order each time, after a quarter as many rounds to warm up."""
    samples: dict[str, list[float]] = {name: [] for name in cases}
    rng, warm_up = random.Random(0), math.ceil(rounds / 4)
    for _ in range(warm_up + rounds):
        for name in rng.sample(list(cases), len(cases)):
            samples[name].append(cases[name]())
    return {name: seconds[warm_up:] for name, seconds in samples.items()}
