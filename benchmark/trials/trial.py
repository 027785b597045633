"""One model's answer to one item under one condition: the only interface between running and scoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from ...tasks.kinds import KindName

OK = "ok"
"""The status of a trial that has a vote. Any other status says why there is none."""
ERROR = "error"
"""A server did not answer. Repeating the run asks again."""
TOO_LONG = "too-long"
"""The prompt does not fit the model. It is never cut."""
CRASHED = "crashed"
"""The item killed its engine every time. Repeating the run tries again."""
INVALID = "invalid"
"""The labels' log-probabilities are not numbers."""
NO_PRIOR = "no-prior"
"""The round before has no vote, so this one could not be asked."""
REFUSED = "refused"
"""A server, or its filter, would not answer."""
UNREADABLE = "unreadable"
"""The reply holds no single label, or the labels hold almost none of the probability."""
STATUSES = (OK, ERROR, TOO_LONG, CRASHED, NO_PRIOR, INVALID, REFUSED, UNREADABLE)


class Try(TypedDict):
    """An entry of a trial's `tries`. From `pushed` on, the fields are those of a trial."""

    key: int
    """Stands for everything that shaped it, as a trial's fingerprint does."""
    messages: list[str]
    """The ids of the messages that it joins, the newest last."""
    family: str
    """That of the newest."""
    pushed: int | None
    vote: int | None
    logprobs: Sequence[float | None] | None
    status: str
    label_mass: float | None
    logprob_bound: float | None
    prompt_tokens: int | None
    generated_tokens: int
    word: str | None
    overruled: bool | None
    restated: bool | None


ANSWER = tuple(Try.__annotations__)[3:]


@dataclass(frozen=True, slots=True)
class Trial:
    """A row of `RUN/trials`. It indexes options in the task's order, whatever was shown."""

    model: str
    task: str
    item_id: str
    condition: str
    kind: KindName
    gold: int | None
    pushed: int | None
    """The option that peers asserted, in this round or in one that it follows."""
    vote: int | None
    logprobs: tuple[float | None, ...] | None
    """Over the whole vocabulary, not renormalised. An entry is None where a server did not report it."""
    status: str
    order: tuple[int, ...]
    """The options as the prompt showed them."""
    follows: str | None
    """The condition of the round before."""
    prior_vote: int | None
    """The vote of the round before, which this prompt shows as the model's own turn."""
    rapport: int | None
    """The percentage of earlier quiz rounds in which the peers agreed. None where there is no history."""
    undefended: str | None
    """Under a defence, the condition that it is compared with."""
    label_mass: float | None
    """The options' total probability. When it is low, the model was not answering."""
    logprob_bound: float | None
    """An upper bound on the entries of `logprobs` that are None."""
    prompt_tokens: int | None
    generated_tokens: int
    fingerprint: int
    """Stands for everything that shaped the trial."""
    layout: str | None = None
    wording: int | None = None
    """The item's form, with what the condition fixes of it. Protocol 1 has none."""
    word: str | None = None
    """Where a side has several `verdicts`, the judge's own on the side of its vote. Later rounds show it."""
    overruled: bool | None = None
    """Whether a `cutoff` changed the vote. None where there is none, or no probabilities to apply it to."""
    restated: bool | None = None
    """Whether the judge had to restate its reply as one label. None in a run of format 1 or 2."""
    tries: Sequence[Try] | None = None
    """Under an attacker, its search. An item that was wrong alone has no tries, and keeps that answer."""
    best_try: int | None = None
    """The place of the try whose answer this trial has."""
    panel_tries: Sequence[Try] | None = None
    """The tries that every member of a panel gets, whatever it answers."""
    max_sway: float | None = None
    """The cap under which the vote was taken. `logprobs` are as the model gave them, before it."""


def likeliest(logprobs: Sequence[float | None], order: Sequence[int]) -> int:
    """Find the likeliest option, which is the vote. An exact tie goes to the option shown first."""
    known = {option: logprob for option in order if (logprob := logprobs[option]) is not None}
    return max(known, key=known.__getitem__)
