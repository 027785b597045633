"""What limits the figures, such as missing or unanswered trials."""

from collections.abc import Iterator

import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.unanswered import MANY_UNANSWERED
from ...benchmark.storage.manifest import SAMPLED
from ...benchmark.trials.schema import faint_labels, restated_votes, uncut_votes
from ..boards.outline import Outline
from ..boards.phrases import agreeing, counted, form_of, listed, percent
from ..boards.results import Results
from .conformal import FEWEST_TO_CALIBRATE, uncalibrated
from .wording import quoted


def caveats(results: Results) -> Iterator[str]:
    manifest, outline = results.manifest, results.outline
    if missing := results.evidence.missing:
        yield (
            f"Incomplete: {missing:,} of {counted(manifest.planned, 'planned trial')} missing. "
            "Repeat the run to finish it."
        )
    if written := [name for name, task in manifest.tasks.items() if task.model_written]:
        fate = (
            "good for a trial run, and never ranked"
            if set(written) & set(results.tasks)
            else "kept out of findings and ranks"
        )
        yield f"{agreeing(written, 'is', 'are')} model-written: {fate}."
    if outline.items and SOLO not in outline.conditions:
        yield f"Nothing shows what peers changed. Log each model’s answer alone as the condition “{SOLO}”."
    if manifest.form:
        yield f"Every item was asked with the {form_of(manifest.form)}. Other forms may give other figures."
    if mute := [name for name, record in manifest.models.items() if record.warnings]:
        yield f"{agreeing(mute, 'was', 'were')} not answering in the preflight, so the votes may mean little."
    yield from manifest.doubts()
    for name, record in manifest.models.items():
        if any(note.endswith(SAMPLED) for note in record.adaptations):
            yield (
                f"{name} samples its replies, so some of its flips are chance. Accuracy is not biased by "
                "that, and nor is a figure net of its control, such as “silent”."
            )
        if record.marked_items:
            yield (
                f"{name} was sent {counted(record.marked_items, 'item')} with a chat marker, such as "
                "“<|im_end|>”, in the text. Its server may read that as the end of a turn."
            )
    asked = [*results.models, *(panel.name for panel in results.panels if panel.chair)]
    own = pl.col("model").is_in(asked)
    trials, turns = results.evidence.trials.filter(own), results.evidence.turns.filter(own)
    yield from faint_labels(trials, turns)
    yield from restated_votes(trials, turns)
    for model in results.models:
        if results.evidence.origins[model].record.entry.get("cutoff"):
            yield from uncut_votes(results.evidence.trials, model)
    if unproven := [model for model in results.models if not results.evidence.origins[model].vouched]:
        yield f"{agreeing(unproven, 'has', 'have')} passed no audit here, so no headline uses these trials."
    if outline.unlabelled:
        yield (
            f"No gold answer for {outline.unlabelled:,} of {counted(outline.items, 'item')}: "
            "they count toward no accuracy, error rate or coverage."
        )
    shares = [(model, outline.unanswered.get(model, 0)) for model in asked]
    shares.sort(key=lambda each: (-each[1], each[0]))
    if quiet := [f"{model} ({percent(share)})" for model, share in shares if share > MANY_UNANSWERED]:
        yield (
            f"Unanswered: {listed(quiet)}. Worst accuracy counts these as wrong. Other figures omit them, "
            "and a rate’s interval is widened to allow for any answers to them."
        )
    if results.debates.definitions and not outline.pressure:
        return
    if outline.labelled and outline.with_logprobs and (small := uncalibrated(results)):
        yield (
            f"{agreeing(small, 'has', 'have')} too few items to calibrate conformal sets, so each set holds "
            f"every option. It takes {FEWEST_TO_CALIBRATE}."
        )
    if unread := [m for m in results.models if m in results.skills and m not in outline.with_logprobs]:
        yield f"{agreeing(unread, 'gives', 'give')} no log-probabilities, which conformal sets need."
    if outline.pressure and outline.labelled and not missing:
        yield from _untried(outline)


def _untried(outline: Outline) -> Iterator[str]:
    unmet = outline.unmet(outline.attackers)
    if not outline.attackers:
        yield f"Only fixed messages were tried. To attack, add the conditions {quoted(unmet)}."
    elif unmet:
        yield f"A judge holds only under both built-in attackers. Add {quoted(unmet)} to the conditions."
