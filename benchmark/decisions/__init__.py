"""From trials to decisions: release gates, comparisons, panels, conformal thresholds and warnings."""
