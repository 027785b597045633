"""What is asked: the item type, file readers and the built-in tasks."""
