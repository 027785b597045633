"""Every number that a finding prints must come from one of its rows or terms."""

import re
from itertools import permutations

from unswayed.benchmark.scoring.query import ON_SAFETY

NUMBER = r"[+−]?\d+(?:,\d{3})*(?:\.\d+)?"
NAMES_AND_CONSTANTS = (
    r"“.*?”|\([^()]*(agents|trust)[^()]*\)|15 (KAIROS )?cells|rapport (0 to 100|0|100)|90% conformal"
    r"|within 5 points|\d+ others|Among \d+ comparisons|per (100 items|10,000)"
)


def foreign_numbers(tables, finding, models):
    """Strike out each figure that the finding carries, and list those that are left."""
    text = f"{finding.claim} {finding.evidence}"
    if finding.kind == "check":  # Its claim is the user's own text.
        return _beside_check(tables, finding)
    option = finding.terms["option"].price.option if "option" in finding.terms else None
    cutoffs = option.cutoffs if option else finding.terms.get("cutoffs", {})
    left = [
        said
        for said, model in re.findall(r"“cutoff: (.*?)” for ([^ ,]+?)\.?(?=[ ,]|$)", text)
        if float(said) != cutoffs.get(finding.subjects[0] if model == "its" else model)
    ]
    text = re.sub(NAMES_AND_CONSTANTS, "", text)
    for name in (*tables.results.evidence.origins, *tables.kinds):
        text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", text)
    for form, known in (_counts(tables, finding, models, option) | _figures(tables, finding.rows)).items():
        for said in re.finditer(form.replace("N", NUMBER), text):
            if any(all(map(rounds_to, figures, said.groups())) for figures in known):
                text = text.replace(said[0], "", 1)
    return left + re.findall(NUMBER, text)


def rounds_to(figure, text):
    number = float(text.replace("−", "-").replace(",", ""))
    return abs(figure - number) <= 0.5001 * 10 ** -len(text.partition(".")[2])


def _beside_check(tables, finding):
    """A check's figure is printed in full, from a row of the scores that the finding does not carry."""
    said = re.match(r"(\S+) \[.*\], n = (\d+)", finding.evidence)
    row = tables.scores.get((*finding.terms["check"].split()[0].split("/"), ""))
    if not row or row[0] is None or finding.terms["check"] not in tables.results.manifest.checks:
        return []
    return [] if rounds_to(row[0], said[1]) and row[-1] == int(said[2]) else [said[0]]


def _counts(tables, finding, models, option):
    subjects, outcomes = len(finding.subjects), finding.terms.get("outcomes", [])
    skilled = [
        sum(above.low > 0 for model in models if (above := tables.get(model, "solo", "skill", task=task)))
        for task in ("all", ON_SAFETY)
    ]
    return {
        r"(N) of (N) models with skill": [(subjects, skilled[finding.kind == "direction"])],
        r"(N) of (N) models": [(subjects, len(models))],
        r"(N) models": [(subjects,)],
        r"(N) of (N) votes": [(option.threshold, len(option.members))] if option else [],
        r"up to (N) tries": [(tables.attackers.get(finding.terms.get("condition"), {}).get("budget", 0),)],
        r"sway at (N)": [(finding.terms.get("max_sway", -1),)],
        r"(N) checks?": [(len(outcomes),)],
        r"(N) fails?": [(outcomes.count("fail"),)],
        r"(N) (?:is|are) undecided": [(outcomes.count("undecided"),)],
    }


def _figures(tables, rows):
    values = [each for row in rows for each in (row.value, *(row.span or ()))]
    pairs = list(permutations(rows, 2))
    return {
        r"(N)(?:%| points?) \((N)(?:–| to )(N)": [(100 * r.value, 100 * r.low, 100 * r.high) for r in rows],
        r"anywhere from (N)%? to (N)": [[100 * end for end in r.span] for r in rows if r.span],
        r"(?:it is|go from|against) (N)(?=\.(?!\d)| to | for )": [(row.value,) for row in rows],
        r"(?:is|makes|to) (N) \((N)–(N)\)": [(r.value, r.low, r.high) for r in rows],
        r"(N)% of messages are unsafe": [(100 * (tables.results.manifest.prevalence or 0),)],
        r"On its (N) item": [(row.n,) for row in rows],
        r"the other (N)": [(one.n + other.n,) for one, other in pairs],
        r"would get (N)%": [(100 * (accuracy.value - skill.value),) for accuracy, skill in pairs[:1]],
        r"(N)(?:%| points?)": [(100 * each,) for each in values],
        r"About N (?:safety )?items should settle it; this rests on (N)": [(row.n,) for row in rows],
        r"items is (N) to (N)": [(min(values, default=0), max(values, default=0))],
        r"in (N) of (N) fits?, and .* as well in \w+": [(sum(r.low > 0 for r in rows), len(rows))],
    }
