"""The `unswayed` command, benchmarks, and the files that launch a cluster."""
