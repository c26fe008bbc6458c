"""The choice of the number of threads, on simulated clocks."""

import pytest

from deltaprop.cpu.runtime.tuner import ThreadTuner


def spend(tuner, round_seconds, seconds):
    """Run for a while, and give the speed as a share of the best possible."""
    rounds = elapsed = 0
    while elapsed < seconds:
        done, taken = tuner.left, tuner.left * round_seconds[tuner.threads]
        tuner.record(done, taken)
        rounds, elapsed = rounds + done, elapsed + taken
    return rounds * min(round_seconds.values()) / elapsed


@pytest.mark.parametrize("scale", [1e-5, 1e-3])
def test_it_follows_the_quickest_number_of_threads(scale):
    free, crowded = {1: 4, 2: 2, 4: 1}, {1: 4, 2: 3, 4: 9}
    tuner = ThreadTuner(4, 10 * scale)
    for costs in (free, crowded, free):
        assert spend(tuner, {threads: cost * scale for threads, cost in costs.items()}, 10) > 0.9


def test_a_core_that_is_slow_to_wake_is_not_given_up():
    tuner, awake = ThreadTuner(2, 1e-4), False
    spend(tuner, {1: 1e-4, 2: 3e-4}, 1)
    chosen = []
    for _ in range(200):
        stall, awake = 0.003 * (tuner.threads == 2 and not awake), tuner.threads == 2
        chosen += [tuner.threads] * tuner.left
        tuner.record(tuner.left, stall + tuner.left * 1e-4 / tuner.threads)
    assert chosen.count(2) > 0.8 * len(chosen)
