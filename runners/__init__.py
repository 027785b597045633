"""Where the experiment runs: engines, and the Ray workers that hold them."""
