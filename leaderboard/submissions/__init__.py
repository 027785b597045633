"""Contributed runs: packing, validating and auditing them. docs/leaderboard.md describes the process."""
