"""Findings in plain words. A claim is made only where a whole interval supports it."""
