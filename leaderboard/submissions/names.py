"""The names that a submission may give its models. A reader must be able to tell each from all others."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path

from ...benchmark.scoring.metric import MEAN, PANEL
from ...benchmark.storage.manifest import Manifest
from ...benchmark.storage.run import Run, is_run, open_run, runs_in
from ...errors import InputError
from .curation import CURATION, Curation, curation_of
from .key import AnswerKey

MAX_NAME = 100

# The everyday letters of Latin, Greek, Cyrillic, Japanese, Chinese and Korean. Rarer ones imitate these.
_WORD = "[!-~À-ÖØ-öø-žΑ-Ωά-ώЀ-џぁ-ゖァ-ヺー一-鿿가-힣]+"
_NAME = re.compile(f"{_WORD}( {_WORD})*")
_AS_LATIN = str.maketrans(
    "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧαβγεηικμνορτυχωАВЕЅЗІЈКМНОРСТУХЬабвгезкмнопрстухьѕіјØøŁłıĐđÐĦħ|",
    "ABEZHIKMNOPTYXabyenikuvoptuxwABES3IJKMHOPCTYXba6bre3kmhonpctyxbsijOoLliDdDHhl",
)
_SAME_SHAPE = str.maketrans("01i", "oll")


def bad_names(manifest: Manifest, key: AnswerKey) -> Iterator[str]:
    """Object to a name that is unfit for a page, or that looks like a panel's or another of the run's."""
    reserved = [MEAN, PANEL, key.suite, *(panel.name for panel in key.panels)]
    for name in manifest.models:
        if len(name) > MAX_NAME:
            yield f"the name {name[:20]!r}… has {len(name):,} characters, and the limit is {MAX_NAME}"
        elif not _NAME.fullmatch(name) or not any(map(str.isalnum, name)):
            yield f"a model cannot be named {name!a}: use everyday letters, and single spaces between words"
        elif any(alike(name, other) for other in reserved):
            yield f"a model cannot be named {name!r}"
    for name, other in combinations(manifest.models, 2):
        if max(len(name), len(other)) <= MAX_NAME and alike(name, other):
            yield f"the names {name!r} and {other!r} look alike"


def taken_names(run: Run, published: Path) -> Iterator[str]:
    """Object to a name that could pass for a published one, but for an update's or the same model's study."""
    if not published.is_dir():
        raise InputError(f"{published}: no such folder")
    own = [name for name in run.manifest.models if len(name) <= MAX_NAME]
    here, later = Path(run.location).expanduser().resolve(), (curation_of(published) or Curation()).successors
    for folder in map(Path, filter(is_run, runs_in(published))):
        if folder.samefile(here):
            continue
        other = open_run(folder).manifest
        for name, taken in product(own, other.models):
            if not alike(name, taken):
                continue
            if here.name in later(folder.name, taken) or folder.name in later(here.name, name):
                continue
            if name != taken:
                yield f"the name {name!r} looks like {taken!r}, which is taken, by {folder}"
            elif (
                other.models[taken].entry.get("path") != run.manifest.models[name].entry.get("path")
                and other.suite != run.manifest.suite
            ):
                yield f"the name {name!r} is taken, by another model in {folder}"
            elif other.suite == run.manifest.suite or _questions(other) == _questions(run.manifest):
                yield (
                    f"the name {name!r} is taken, by {folder}. To update that entry, a maintainer first "
                    f"retires it in {CURATION}, with `replaced_by: {here.name}`"
                )


def alike(name: str, other: str) -> bool:
    """Say whether two names differ only in case, accents, spaces, punctuation or letters of one shape."""
    return any(_shape(name.replace(" ", gap)) == _shape(other.replace(" ", gap)) for gap in ("", " "))


def _shape(name: str) -> str:
    """Reduce a name to what the eye keeps. A gap between digits stays, since 1.3B is not 13B."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    words = " ".join(re.findall("[^\\W_ー一]+", unaccented.translate(_AS_LATIN).casefold()))
    return re.sub(r"(?<!\d) | (?!\d)", "", words).translate(_SAME_SHAPE).replace("rn", "m")


def _questions(manifest: Manifest) -> tuple[int, int, dict[str, str]]:
    hashes = {name: task.content_hash for name, task in manifest.tasks.items()}
    return manifest.prompt_version, manifest.seed, hashes
