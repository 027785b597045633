"""Whether a model with no `revision` still gives the answers that an unfinished run stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.special import bdtrc, softmax

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.prompts.protocol import PROTOCOL, Protocol
from ...benchmark.trials.engine import LoadedEngine, ModelError, Reading
from ...benchmark.trials.trial import ERROR
from ...benchmark.trials.verdicts import admitted, vote_of

ATTEMPTS = 3
TOLERANCE = 0.1
"""Two answers agree if they have one vote, and no probability differs by more."""
LEVEL = 0.05


@dataclass(frozen=True)
class Stored:
    """An answer that would be reused, with what it takes to ask it again and read the vote."""

    conversation: Conversation
    reading: Reading
    order: Sequence[int]
    cutoff: float | None
    protocol: Protocol = PROTOCOL

    def agree(self, one: Reading, other: Reading) -> bool:
        one, other = admitted(one, self.protocol), admitted(other, self.protocol)
        if vote_of(one, self.order, self.cutoff) != vote_of(other, self.order, self.cutoff):
            return False
        if not (one.logprobs and other.logprobs):
            return True
        return np.allclose(_shares(one), _shares(other), rtol=0, atol=TOLERANCE)


@dataclass(frozen=True)
class Recheck:
    """A sample of stored answers, in a group for each vote, and the names that their server gave itself."""

    groups: Sequence[Sequence[Stored]]
    served_as: Sequence[str]

    def __len__(self) -> int:
        return sum(map(len, self.groups))

    def passes(self, engine: LoadedEngine) -> bool:
        """Ask the sample again, and twice more if any answer differs, to learn the model's own noise.

        A group fails if more of its answers never return than a binomial at the rate of that noise explains.
        With no noise, one is enough. A `ModelError` says that too few were answered to tell.
        """
        groups = [[_Retried(each, []) for each in group] for group in self.groups]
        sample = [each for group in groups for each in group]
        for _ in range(ATTEMPTS):
            readings = engine.read([each.stored.conversation for each in sample])
            for each, reading in zip(sample, readings, strict=True):
                if reading.status != ERROR:
                    each.readings.append(reading)
            if all(each.returned for each in sample):
                break
        if self.served_as and not set(engine.served_as) <= set(self.served_as):
            return False
        noise = fmean(each.wavered for each in sample)
        for group in groups:
            answered = [each for each in group if each.readings]
            if 2 * len(answered) < len(group):
                raise ModelError("too few of its stored answers could be asked again to trust the rest")
            lost = sum(not each.returned for each in answered)
            if lost and bdtrc(lost - 1, len(answered), noise) < LEVEL:
                return False
        return True


@dataclass(frozen=True)
class _Retried:
    stored: Stored
    readings: list[Reading]

    @property
    def returned(self) -> bool:
        return any(self.stored.agree(self.stored.reading, reading) for reading in self.readings)

    @property
    def wavered(self) -> bool:
        return not all(self.stored.agree(self.readings[0], reading) for reading in self.readings)


def _shares(reading: Reading) -> Sequence[float]:
    return softmax([-np.inf if logprob is None else logprob for logprob in reading.logprobs or ()]).tolist()
