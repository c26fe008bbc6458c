"""How many rounds make a slice, and how many threads really pay.

A thread can stand in for several members and get the same bits. So a team may time its slices, now
and then try more or fewer threads, and keep to the quickest. That way it gives ground when another
program wants the cores, or when its own are far apart.
"""

SLICE_SECONDS = 0.02
TRIAL_SHARE = 0.2  # of a slice, for trying another number of threads
TRIAL_SPACING = 60  # the time that trials lose is about one part in so many
LONGEST_WAIT = 0.5  # seconds between trials, unless rounds are very long


class Pacer:
    def __init__(self, members: int, round_seconds: float) -> None:
        self._members = self._usual = members
        self._round_seconds = round_seconds  # with the usual threads; a guess, at first
        self._until_trial = TRIAL_SPACING * round_seconds / 4
        self._try_more = False
        self._begin(members, 1)

    def rounds_in_a_slice(self) -> int:
        return int(SLICE_SECONDS / self._round_seconds) + 1

    def resume(self, idle_seconds: float) -> None:
        """Whatever made fewer threads quicker may have passed meanwhile."""
        if self.threads == self._usual < self._members:
            self._until_trial -= idle_seconds
            if self._until_trial < 0:
                self._begin_trial()

    def record(self, rounds: int, seconds: float) -> None:
        """A job may end in mid-slice. Then the slice goes on in the next, to be judged whole."""
        self.rounds_left -= rounds
        self._seconds += seconds
        if self.rounds_left > 0:
            return
        pace = self._seconds / self._rounds
        if self._waking and pace < 2 * self._round_seconds:  # idle cores take milliseconds to wake
            self._begin(self.threads, TRIAL_SHARE)
            return
        if self.threads == self._usual:
            self._until_trial -= self._seconds
            if not 2 / 3 < pace / self._round_seconds < 3 / 2:  # something has changed
                self._until_trial /= 2
            self._round_seconds = pace
        elif pace < self._round_seconds:  # perhaps by luck, so the loser is soon tried again
            self._usual, self._round_seconds = self.threads, pace
            self._until_trial = SLICE_SECONDS / 2
        else:
            lost = self._seconds * (1 - self._round_seconds / pace)
            limit = max(LONGEST_WAIT, TRIAL_SPACING * self._round_seconds)
            self._until_trial = min(TRIAL_SPACING * lost, limit)
        if self._until_trial < 0 and self._members > 1:
            self._begin_trial()
        else:
            self._begin(self._usual, 1)

    def _begin(self, threads: int, share: float) -> None:
        self.threads, self._seconds, self._waking = threads, 0.0, False
        self.rounds_left = self._rounds = int(self.rounds_in_a_slice() * share) or 1

    def _begin_trial(self) -> None:
        """Try twice the threads and half of them, by turns."""
        usual = self._usual
        self._try_more = usual == 1 or (usual < self._members and not self._try_more)
        threads = min(2 * usual, self._members) if self._try_more else -(-usual // 2)
        self._begin(threads, TRIAL_SHARE)
        self._waking = self._try_more
