"""Trials in, scores out. Nothing here imports torch or Ray."""
