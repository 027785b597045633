"""The command: its verbs, and how their results are printed."""
