"""A module for each verb. Its `command` is a thin call of a public function."""
