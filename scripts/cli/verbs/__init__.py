"""The verbs, grouped by what a person is doing. Each is a thin call of a public function."""
