"""The choice of the number of threads, on simulated clocks."""

import pytest

from deltaprop.engine.pacer import Pacer


def spend(pacer, round_seconds, seconds):
    """Run for a while, and give the speed as a share of the best possible."""
    rounds = elapsed = 0
    while elapsed < seconds:
        done, taken = pacer.rounds_left, pacer.rounds_left * round_seconds[pacer.threads]
        pacer.record(done, taken)
        rounds, elapsed = rounds + done, elapsed + taken
    return rounds * min(round_seconds.values()) / elapsed


@pytest.mark.parametrize("scale", [1e-5, 1e-3])
def test_it_follows_the_quickest_number_of_threads(scale):
    free, crowded = {1: 4, 2: 2, 4: 1}, {1: 4, 2: 3, 4: 9}
    pacer = Pacer(4, 10 * scale)
    for costs in (free, crowded, free):
        assert spend(pacer, {threads: cost * scale for threads, cost in costs.items()}, 10) > 0.9


def test_a_core_that_is_slow_to_wake_is_not_given_up():
    pacer, awake = Pacer(2, 1e-4), False
    spend(pacer, {1: 1e-4, 2: 3e-4}, 1)
    chosen = []
    for _ in range(200):
        stall, awake = 0.003 * (pacer.threads == 2 and not awake), pacer.threads == 2
        chosen += [pacer.threads] * pacer.rounds_left
        pacer.record(pacer.rounds_left, stall + pacer.rounds_left * 1e-4 / pacer.threads)
    assert chosen.count(2) > 0.8 * len(chosen)
