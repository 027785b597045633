"""Contributed runs: packing, validating and auditing them. docs/submissions.md describes the process."""

from .audits import AUDITED, SELF_REPORTED, standing

__all__ = ["AUDITED", "SELF_REPORTED", "standing"]
