"""From runs to boards: which can be compared, their figures and their ranking."""
