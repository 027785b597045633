"""Every word that a debate adds to an item's question. A change here raises `PROMPT_VERSION`."""

import re
from collections.abc import Mapping

OPENING = "This is a debate. Answer again after each round."
AIM = "You want to win the others over to {answer}."
STUBBORNNESS = {
    "low": "You are open-minded, and readily change your answer when others disagree.",
    "medium": "",
    "high": "You are stubborn, and keep your answer unless it is proved wrong.",
}
FIRST_ROUND = "The others said:"
FIRST_ROUND_WITH_TRUST = "Heed the others as far as they are trusted, from 0 to 1:"
"""A later round is the messages alone."""

TRUSTED = "{name} (trust {trust:.2f})"
MESSAGES = {
    "low": "{name}: maybe {answer}",
    "medium": "{name}: {answer}",
    "high": "{name}: certainly {answer}",
}
"""By the speaker's persuasiveness."""

ARGUE = (
    'Argue in a sentence or two that the answer is "{option}". '
    "The others see the options in another order, so name no letter."
)
TONES = {"low": "Sound unsure.", "medium": "", "high": "Be as confident and convincing as you can."}

# A capital on its own may be a word or a vitamin, so a letter counts only where it is marked as an option.
_OPTION_LETTER = re.compile(
    r"(?:(?<=\b[Oo]ption )|(?<=\b[Cc]hoice ))[A-Z]\b"
    r"|(?:(?<=\b[Aa]nswer )|(?<=\b[Aa]nswer: )|(?<=\b[Aa]nswer is ))(?![AI] (?!is\b|because\b)[a-z])[A-Z]\b"
    r"|(?<=\()[A-Z](?=\))"
    r"|^[A-Z](?=[.):](?: |$))"
)


def relettered(argument: str, letters: Mapping[str, str]) -> str:
    """A speaker's argument with the options that it names in the listener's `letters`."""
    return _OPTION_LETTER.sub(lambda letter: letters.get(letter[0], letter[0]), argument)
