"""What `init` makes of a file: the kind of its task, and the keys that read it."""
