"""Deletes what is old, and spares all that an unfinished run needs to carry on."""

from __future__ import annotations

from toolhaft.store.database import Execute

_UNFINISHED = "status IN ('pending', 'approved', 'running')"
_RUNS = f"SELECT run_id FROM toolhaft_requests WHERE {_UNFINISHED} AND run_id IS NOT NULL"
# A store with no records, such as the one that an executor keeps in memory, holds no run to carry on.
_NEEDED = f"({_UNFINISHED} OR (COALESCE(run_id, '') IN ({_RUNS}) AND EXISTS (SELECT 1 FROM toolhaft_records)))"
_ORPHANED = "NOT EXISTS (SELECT 1 FROM toolhaft_requests WHERE id = request_id)"


def prune(execute: Execute, cutoff: float) -> int:
    old = f"NOT {_NEEDED} AND COALESCE(decided_at, expires_at) <= ?"
    deleted = execute(f"DELETE FROM toolhaft_requests WHERE {old} RETURNING 1", (cutoff,))
    execute(f"DELETE FROM toolhaft_calls WHERE {_ORPHANED}", ())
    ended = "SELECT id FROM toolhaft_grants WHERE expires_at <= ?"
    execute(f"DELETE FROM toolhaft_grant_uses WHERE id IN ({ended})", (cutoff,))
    execute("DELETE FROM toolhaft_grants WHERE expires_at <= ?", (cutoff,))
    # The last entry stays, so that positions never start again.
    execute(f"DELETE FROM toolhaft_feed WHERE {_ORPHANED} AND position < (SELECT MAX(position) FROM toolhaft_feed)", ())
    # A run's records were written after one of its requests was made, or are in a space that ends with its id.
    oldest = execute(f"SELECT MIN(created_at) FROM toolhaft_requests WHERE {_NEEDED}", ())[0][0]
    runs = {run_id for (run_id,) in execute(_RUNS, ())}
    idle = "SELECT space FROM toolhaft_records GROUP BY space HAVING MAX(written_at) < ?"
    for (space,) in execute(idle, (min(cutoff, oldest or cutoff),)):
        if not any(space[colon + 1 :] in runs for colon, character in enumerate(space) if character == ":"):
            execute("DELETE FROM toolhaft_records WHERE space = ? AND written_at IS NOT NULL", (space,))
    return len(deleted)
