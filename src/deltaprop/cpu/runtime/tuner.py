"""How many micro-batches make a time slice, and how many threads really pay.

One thread can run several partitions and get the same bits. So a pool may time its slices, now and
then try more or fewer threads, and keep to the quickest. That way it gives ground when another
program wants the cores, or when its own are far apart.
"""

SLICE_SECONDS = 0.02
CLAIMING_SLICE_SECONDS = 0.1  # since a slice's end does wait for the slower thread
TRIAL_SHARE = 0.2  # of a slice, for trying another number of threads
TRIAL_SPACING = 60  # the time that trials lose is about one part in so many
LONGEST_WAIT = 0.5  # seconds between trials, unless micro-batches are very long


class ThreadTuner:
    def __init__(self, most: int, seconds_each: float, claiming: bool = False) -> None:
        self._slice = CLAIMING_SLICE_SECONDS if claiming else SLICE_SECONDS
        self._most = self._usual = most
        self._usual_seconds = seconds_each  # a micro-batch with the usual threads; first a guess
        self._until_trial = TRIAL_SPACING * seconds_each / 4
        self._try_more = False
        self._begin(most, 1)

    def micro_batches_in_a_slice(self) -> int:
        return int(self._slice / self._usual_seconds) + 1

    def resume(self, idle_seconds: float) -> None:
        """Whatever made fewer threads quicker may have passed meanwhile."""
        if self.threads == self._usual < self._most:
            self._until_trial -= idle_seconds
            if self._until_trial < 0:
                self._begin_trial()

    def record(self, count: int, seconds: float) -> None:
        """A job may end in mid-slice. Then the slice goes on in the next, to be judged whole."""
        self.left -= count
        self._seconds += seconds
        if self.left > 0:
            return
        seconds_each = self._seconds / self._count
        if self._waking and seconds_each < 2 * self._usual_seconds:
            self._begin(self.threads, TRIAL_SHARE)  # again: idle cores take milliseconds to wake
            return
        if self.threads == self._usual:
            self._until_trial -= self._seconds
            if not 2 / 3 < seconds_each / self._usual_seconds < 3 / 2:  # something has changed
                self._until_trial /= 2
            self._usual_seconds = seconds_each
        elif seconds_each < self._usual_seconds:  # perhaps by luck: the loser is soon tried again
            self._usual, self._usual_seconds = self.threads, seconds_each
            self._until_trial = self._slice / 2
        else:
            lost = self._seconds * (1 - self._usual_seconds / seconds_each)
            limit = max(LONGEST_WAIT, TRIAL_SPACING * self._usual_seconds)
            self._until_trial = min(TRIAL_SPACING * lost, limit)
        if self._until_trial < 0 and self._most > 1:
            self._begin_trial()
        else:
            self._begin(self._usual, 1)

    def _begin(self, threads: int, share: float) -> None:
        self.threads, self._seconds, self._waking = threads, 0.0, False
        self.left = self._count = int(self.micro_batches_in_a_slice() * share) or 1

    def _begin_trial(self) -> None:
        """Try twice the threads and half of them, by turns."""
        usual = self._usual
        self._try_more = usual == 1 or (usual < self._most and not self._try_more)
        threads = min(2 * usual, self._most) if self._try_more else -(-usual // 2)
        self._begin(threads, TRIAL_SHARE)
        self._waking = self._try_more
