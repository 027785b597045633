"""Contributed runs: packing, validating and auditing them. docs/submissions.md describes the process."""
