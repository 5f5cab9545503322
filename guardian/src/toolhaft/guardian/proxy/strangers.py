"""How much of the log may be taken by requests that anyone could send."""

from toolhaft.guardian.canonical import Json

ALLOWANCE = 100
# None of these needs a key that is enrolled now: a request that was overheard can be sent again.
_OPEN_TO_ANYONE = frozenset({"unsigned", "unknown_agent", "bad_signature", "stale", "replayed", "revoked"})


class StrangerAllowance:
    """Each such refusal that is logged uses up one of the allowance, and each admitted call gives one back.

    With none left, a refusal is logged only when the number that were not has doubled.
    """

    def __init__(self) -> None:
        self._left = ALLOWANCE
        self._unlogged = 0
        self._next_report = ALLOWANCE

    def call_admitted(self) -> None:
        self._left = min(self._left + 1, ALLOWANCE)

    def entry_for(self, code: str, facts: Json) -> Json | None:
        """What to log of a refusal, or None for nothing."""
        if code not in _OPEN_TO_ANYONE:
            return facts
        if self._left:
            self._left -= 1
        elif self._unlogged < self._next_report:
            self._unlogged += 1
            return None
        else:
            self._next_report *= 2
        unlogged, self._unlogged = self._unlogged, 0
        return {**facts, "unlogged": unlogged} if unlogged else facts
