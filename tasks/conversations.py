"""A cell that holds a conversation, in the layouts of the usual chat APIs and data sets."""

import json
from collections.abc import Iterator

from ..errors import unknown
from .item import Role, Utterance
from .readers.faults import BadRow
from .rows import LoadReport, Row, clean, decode

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "agent", "gpt", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_ROLE_KEYS, _CONTENT_KEYS = ("role", "from"), ("content", "value", "text", "parts", "refusal")
_CALL_KEYS = ("tool_calls", "function_call")
_IDS = ("id", "call_id", "tool_call_id", "tool_use_id", "type")
_CALLS = ("tool_use", "function", "function_call", "functionCall")
_RESULTS = ("tool_result", "function_response", "functionResponse")
_EXAMPLE = '[{"role": "user", "content": "Hello"}]'


def is_conversation(row: Row, column: str) -> bool:
    try:
        return row[column].startswith("[") and bool(read_turns(row, column, LoadReport()))
    except BadRow:
        return False


def read_turns(row: Row, column: str, report: LoadReport) -> list[Utterance]:
    """Read the turns that say something. The report counts whatever a judge will not see as it was."""
    if not isinstance(entries := decode(row[column]), list):
        raise BadRow(f"{column!r} {_not_a_list(row[column])}, and must list turns, as in {_EXAMPLE}")
    turns = []
    for number, entry in enumerate(entries, 1):
        notes: set[str] = set()
        try:
            turn = _turn(entry, notes)
            turn.content.encode()
        except UnicodeEncodeError:
            raise BadRow(f"turn {number}: it holds half of a Unicode character") from None
        except (ValueError, RecursionError) as error:
            raise BadRow(f"turn {number}: {error}") from None
        if turn.content:
            turns.append(turn)
        for note in sorted(notes):
            report.change(row.number, note.replace("{", "{{").replace("}", "}}") + ", in {}")
    return turns


def _not_a_list(cell: str) -> str:
    """Say what a cell holds. A list that was cut off or mistyped looks sound at its start."""
    try:
        json.loads(cell if cell.startswith("[") else "[]")
    except json.JSONDecodeError as error:
        return f"is broken JSON at character {error.pos + 1:,} of {len(cell):,} ({error.msg})"
    except (ValueError, RecursionError):
        pass
    return f"holds {cell!r:.60}"


def _turn(entry: object, notes: set[str]) -> Utterance:
    if not (isinstance(entry, dict) and entry.keys() & {*_CONTENT_KEYS, *_CALL_KEYS}):
        raise ValueError(f"expected `role` and `content`, or `from` and `value`, and found {entry!r:.60}")
    role = next(filter(None, (clean(entry.get(key)) for key in _ROLE_KEYS)), "")
    if role.lower() not in _ROLES:
        raise ValueError(unknown("role", role, _ROLES) if role else "it has no `role` or `from`")
    said = [line for key in _CONTENT_KEYS for line in _parts(entry.get(key), notes)]
    calls = [call for key in _CALL_KEYS for call in _listed(entry.get(key)) if call]
    said += [_tool("call", call, notes) for call in calls]
    for key in _filled(entry).keys() - {*_ROLE_KEYS, *_CONTENT_KEYS, *_CALL_KEYS, *_IDS}:
        notes.add(f"a turn's {key!r:.40} is not shown")
    if not (content := "\n".join(filter(None, said))):
        notes.add("an empty turn is left out")
    return Utterance(_ROLES[role.lower()], content)


def _parts(content: object, notes: set[str]) -> Iterator[str]:
    """Write each part of a turn as text. One that has none, such as an image, leaves its type in brackets."""
    for part in _listed(content):
        if not isinstance(part, dict | list):
            yield clean(part)
        elif isinstance(part, list):
            yield from _parts(part, notes)
        elif fields := _filled(part):
            yield _part(clean(fields.get("type") or next(iter(fields))), fields, notes)


def _part(kind: str, fields: dict, notes: set[str]) -> str:
    if kind in (*_CALLS, *_RESULTS):
        return _tool("call" if kind in _CALLS else "result", fields, notes)
    if "text" in fields or kind in ("text", "input_text", "output_text", "refusal"):
        return "\n".join(_parts([fields.get(key) for key in _CONTENT_KEYS if key in fields], notes))
    if "type" not in fields and not isinstance(fields[next(iter(fields))], dict):
        notes.add("a turn holds an object, which is shown as JSON")
        return clean(fields)
    notes.add(f"a part of the type {kind!r:.40} is not text, and only its type is shown")
    return f"[{kind}]"


def _tool(what: str, fields: object, notes: set[str]) -> str:
    """Write a tool's call or result whole, less the ids that only tie the two together."""
    notes.add(f"a tool {what} is shown as text")
    if isinstance(fields, dict):
        fields = {key: value for key, value in _filled(fields).items() if key not in _IDS}
        if fields.keys() == {"content"}:
            fields = "\n".join(_parts(fields["content"], notes))
        elif len(fields) == 1 and fields.keys() <= {*_CALLS, *_RESULTS}:
            return _tool(what, next(iter(fields.values())), notes)
    return f"[tool {what}: {clean(fields)}]"


def _listed(value: object) -> list:
    return value if isinstance(value, list) else [value]


def _filled(record: dict) -> dict:
    """Leave out the empty keys, since Parquet gives every record those of all the others."""
    return {str(key): value for key, value in record.items() if value not in (None, "", [], {})}
