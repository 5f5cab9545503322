"""A governed call beside the native one. Runs each file of govern/ in its plugin's own environment."""

from bench_frameworks import main
from harness import Table, Target, duration

ALLOWED_SECONDS = 100e-6


def print_table(rows, failed=()) -> None:
    target = Target(f"at most {duration(ALLOWED_SECONDS)} more", lambda ours, peer: ours - peer <= ALLOWED_SECONDS)
    with Table("Governed tools") as table:
        for work, ours, peer, peer_name, _ in rows:
            table.row(f"{work} ({(ours - peer) * 1e6:+.0f} µs)", ours, peer, peer_name, target)
        for name in failed:
            table.skip(name, "its benchmark failed")


if __name__ == "__main__":
    main("govern", print_table)
