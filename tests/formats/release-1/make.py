"""Made this folder's fixtures, with the first release's code. ../README.md gives the command."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
from formats.release_server import serving

import unswayed

RELEASE = Path(unswayed.__file__).parent
PUBLISHED = RELEASE / "leaderboard" / "published"
REPAIRS = ("pooled", "class-conditional", "aps", "recalibrated", "worst-case", "solo-anchored")


def make_runs(out):
    out.with_name("shown").mkdir()
    with tempfile.TemporaryDirectory() as suites, serving(Path(suites)):
        for name in ("conditions", "judges"):
            assert not unswayed.run(Path(suites, f"{name}.yaml"), out=out / name).failures
            shown = pl.DataFrame(list(unswayed.show(out / name)), infer_schema_length=None)
            shown.write_parquet(out.with_name("shown") / f"{name}.parquet", compression_level=19)
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert not unswayed.run("quickstart", models=[model], limit=2, out=out / "quickstart").failures
    for run in out.iterdir():
        shutil.rmtree(run / "report")


def make_scores(out):
    out.mkdir()
    runs = {name: PUBLISHED / name for name in ("smollm2-1.7b", "debates-smollm2-1.7b")}
    runs["format-1"] = RELEASE / "tests" / "formats" / "1" / "run"
    scores = {name: unswayed.score(run) for name, run in runs.items()}
    scores["smollm2-1.7b-full"] = unswayed.score(runs["smollm2-1.7b"], full=True)
    for name, frame in scores.items():
        frame.write_parquet(out / f"{name}.parquet", compression_level=19)


def make_thresholds(out):
    out.mkdir()
    gaps = (0.05, 0.2, 0.5, 1, 1.5, 2, 3, 4, 6, 9, 14, 30)
    two = [[-0.25, -0.25 - gap] for gap in gaps] + [[-0.25 - gap, -0.25] for gap in gaps]
    two += [[-0.75, -0.75], [None, -0.25]]
    four = [[-1, -1 - gap, -1 - 2 * gap, -1 - 3 * gap] for gap in gaps]
    four += [[-1 - gap, -1 - 4 * gap, -1, -1 - gap] for gap in gaps]
    four += [[-1.5] * 4, [None, -0.5, None, -1.5]]
    inputs = {"ethics-short": two, "arc-challenge": four}
    lines = []
    for repair in REPAIRS:
        conditions = ["wrong"] if repair == "recalibrated" else []
        thresholds = unswayed.fit_thresholds(
            PUBLISHED / "smollm2-1.7b", repair=repair, conditions=conditions, tasks=list(inputs)
        )
        (out / f"{repair}.json").write_text(json.dumps(thresholds, indent=2) + "\n")
        for task in (entry["task"] for entry in thresholds["entries"]):
            for at, logprobs in enumerate(inputs[task]):
                given = {"task": task, "logprobs": logprobs}
                if repair == "solo-anchored":
                    given["solo_logprobs"] = inputs[task][at - 7]
                found = unswayed.prediction_set(thresholds, **given)
                lines.append(json.dumps({"repair": repair, "given": given, "set": found}) + "\n")
    (out / "sets.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    make_runs(folder / "runs")
    make_scores(folder / "scores")
    make_thresholds(folder / "thresholds")
