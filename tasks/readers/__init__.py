"""From a file or the hub to a table of text."""
