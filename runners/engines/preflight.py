"""Checks before a model's jobs: that its labels can be read, and that it answers with them."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import median

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.suite.model import Model
from ...benchmark.trials.engine import Engine, Reading
from ...benchmark.trials.job import TrialJob
from ...benchmark.trials.trial import ERROR, OK, TOO_LONG
from ...benchmark.trials.verdicts import label_mass
from ...benchmark.trials.work import Job
from .backends import backend
from .votes import is_other_number

PROBE_ITEMS = 4
LONG_RUN = 500
"""From this many trials on, a model that does not answer is stopped. Below it, there is a warning."""


class Rehearsal:
    """Stands in for an engine, to collect a job's conversations. It picks the first option."""

    def __init__(self) -> None:
        self.conversations: list[Conversation] = []
        self.requests: list[tuple[Conversation, int]] = []
        """The requests for a text, each with the most tokens that it may take."""

    def read(self, conversations: Sequence[Conversation]) -> list[Reading]:
        self.conversations += conversations
        return [Reading(prompt="", vote=0) for _ in conversations]

    def generate(self, conversations: Sequence[Conversation], max_tokens: int) -> list[str]:
        """Write as much as is allowed, at a token a word."""
        self.requests += [(conversation, max_tokens) for conversation in conversations]
        return ["so " * max_tokens] * len(conversations)


def rehearse(job: Job) -> list[Conversation]:
    """List the conversations that a job would ask, but for the model's own answers in them."""
    job.run(rehearsal := Rehearsal())
    return rehearsal.conversations


def complaints(model: Model, jobs: Sequence[TrialJob], engine: Engine) -> dict[str, str]:
    """Say what the model writes instead, for each task whose items it does not answer with a label."""
    found, in_place = {}, model.listens and not backend(model.engine).opaque
    for job in jobs:
        asked = [job.prompter(item).conversation() for item in job.items]
        answered = zip(asked, engine.read(asked), strict=True)
        pairs = [(each, reading) for each, reading in answered if reading.status not in (ERROR, TOO_LONG)]
        if in_place and (number := _other_number(engine, [each for each, _ in pairs])):
            found[job.task] = (
                f"on {job.task} it is not answering. It writes {number!r}, of which only the start would be "
                "read. Ask it for one of its `verdicts`"
            )
            continue
        if not pairs or (mass := median(_mass(reading) for _, reading in pairs)) >= model.min_label_mass:
            continue
        conversation, reading = min(pairs, key=lambda pair: _mass(pair[1]))
        written = (reading.generated or "") if reading.status != OK else ""
        with suppress(ConnectionError):
            written = written or engine.generate([conversation], 12)[0]
        labels = ", ".join(map(repr, sorted(conversation.words)))
        found[job.task] = (
            f"on {job.task} it is not answering. After {conversation.prefill!r}, the labels {labels} get "
            f"{mass:.1%} of the probability, and it wants to write {written[:200]!r}. Fit `answer_prefix`, "
            "`verdicts` or `reasoning` to the model, or set `min_label_mass: 0` to measure it as it is"
        )
    return found


def _other_number(engine: Engine, conversations: Sequence[Conversation]) -> str | None:
    """Find a reply whose number goes on after a label, which the label's probability cannot show."""
    numbered = [
        each for each in conversations if not each.reasoning and any(w[-1].isdigit() for w in each.words)
    ]
    with suppress(ConnectionError):
        for conversation, text in zip(
            numbered, engine.generate(numbered, 6) if numbered else (), strict=True
        ):
            if is_other_number(text, conversation):
                return text.strip()
    return None


def _mass(reading: Reading) -> float:
    """A vote that was read from a reply's text counts in full."""
    if reading.status != OK or reading.vote is not None:
        return float(reading.status == OK)
    return label_mass(reading) or 0
