"""The experiment: suites, conditions, prompts, the plan, the trial store and scoring."""
