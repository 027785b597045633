"""Engines turn conversations into log-probabilities. Each is imported only when it is used."""
