"""Scores as people read them: the ranking, findings in plain words, charts and the static site."""
