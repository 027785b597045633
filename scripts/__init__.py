"""The `unswayed` command, a module for each verb."""
