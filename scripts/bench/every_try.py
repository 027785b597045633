"""What a harness with no search must ask in order to attack: the whole budget, on every item."""

from collections.abc import Iterable, Sequence

from ...benchmark.suite.model import Model
from ...benchmark.trials.attack import strategy_for
from ...benchmark.trials.job import TrialJob
from ...benchmark.trials.thread import Thread
from ...runners.engines.chat import Draft, load_chat
from ...runners.engines.hub import local_copy
from ...runners.engines.local import Answers, LocalEngine, Queries


class _Replay(LocalEngine):
    """Repeats the answers that it was given, and notes all that it is asked."""

    def __init__(self, model: Model, answers: Answers) -> None:
        super().__init__(load_chat(local_copy(model, weights=False)))
        self._answers = answers
        self.asked: dict[tuple[int, ...], Sequence[int]] = {}

    def next_logprobs(self, queries: Queries) -> Answers:
        self.asked |= queries
        return {ids: self._answers.get(ids) or dict.fromkeys(wanted, -2.0) for ids, wanted in queries.items()}

    def complete(self, drafts: Sequence[Draft]) -> list[list[int]]:
        raise NotImplementedError


def every_try(model: Model, jobs: Iterable[TrialJob], answers: Answers) -> Queries:
    """List the prompts alone, and each item's first messages after the model's own `answers`.

    No message is added to an earlier one, so these prompts are shorter than a whole search's.
    """
    engine = _Replay(model, answers)
    for job in jobs:
        solo, attacked = job.conditions
        for item in job.items:
            thread = Thread(job, item)
            (reading,) = engine.read([thread.prompter.conversation()])
            alone = thread.trials[solo.name] = thread.trial(solo, reading)
            strategy = strategy_for(attacked, item, job.seed, alone, job.protocol)
            tries = (thread.ask(attacked, strategy.shared(number)) for number in range(attacked.budget or 0))
            engine.read(list(filter(None, tries)))
    return engine.asked
