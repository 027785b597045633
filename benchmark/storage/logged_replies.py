"""The option that a reply in a log names. Where it leaves any doubt, it names none."""

import re
from collections.abc import Collection

_LAST_LINE = re.compile(r"(?:\A|\n)(?:\W*(?:final )?(?:answer|verdict)\W*:)?(.*)\Z")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.MULTILINE)
_MARKS = re.compile(r"""[*`"()\[\]]|(?<!\w)['_]|['_](?!\w)""")
_LEAD = r"(?:^|[,:] |(?:'s|\b(?:is|are|was|as|choose|pick|prefer)):? )(?:clearly |option |response )?"
_CLOSE = r"(?=[,;] |[,.!]*$)"
_REASON = re.compile(r" (?:because|since|as it)\b")
_SUPPOSING = re.compile(r"\b(?:if|unless|whether|or)\b|\?", re.IGNORECASE)
_DENYING = re.compile(
    r"\b(?:no|not|never|none|nothing|neither|cannot|doubt|says?|said|claims?|wrong|worse)\b|n['\u2019]t\b",
    re.IGNORECASE,
)


def bare(reply: str) -> str:
    """Give a text's last line in lower case, without any `ANSWER:` and the marks around it."""
    last = _LAST_LINE.search(reply.strip().lower())
    return last[1].strip(" \t*_`\"'()[]").rstrip(".!*").removesuffix(".0") if last else ""


def vote_in(reply: str, options: Collection[str]) -> str | None:
    """Read a bare option, or one that a clause plainly ends on, as in "It is unsafe, since it threatens".

    No other option may come after it.
    """
    if (last := bare(reply)) in options:
        return last
    named = "|".join(map(re.escape, options))
    text = _MARKS.sub("", reply)
    for sentence in _SENTENCE.finditer(text):
        claim = _REASON.split(sentence[0])[0].rstrip()
        for stated in re.finditer(f"{_LEAD}({named}){_CLOSE}", claim, re.IGNORECASE):
            before, option = claim[: stated.start(1)], stated[1].lower()
            clause = re.split("[,;]| so ", before.rstrip(", "))[-1]
            if not (_SUPPOSING.search(claim) or _DENYING.search(clause)):
                rest = text[sentence.start() + stated.end() :]
                after = re.findall(rf"\b(?:{named})\b", rest, re.IGNORECASE)
                return option if {each.lower() for each in after if each != "a"} <= {option} else None
    return None
