"""The history of runs: recording it, reading it, and replaying a run as a test."""
