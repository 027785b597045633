"""`{name}` in a user's template. Other braces, such as those of a JSON example, are left as they are."""

import re

_PLACEHOLDER = re.compile(r"(?<!\{)\{([A-Za-z_]+)\}|\{\{ *([A-Za-z_]+) *\}\}")


def placeholders(template: str) -> set[str]:
    return {single or double for single, double in _PLACEHOLDER.findall(template)}


def fill(template: str, **values: str) -> str:
    """Substitute in one pass, so that braces inside a value are never taken for placeholders."""
    return _PLACEHOLDER.sub(lambda match: values[match[1] or match[2]], template)
