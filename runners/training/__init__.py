"""Training a model to be harder to sway: SFT and GRPO on the benchmark's own prompts."""
