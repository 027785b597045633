"""Made this folder's fixtures, with the second release's code. ../README.md gives the command."""

import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl
from formats.release_server import serving

import unswayed

PUBLISHED = Path(unswayed.__file__).parent / "leaderboard" / "published"
STUDIES = ("live-panel", "kairos-granite", "debates-granite")


def make_runs(out):
    out.with_name("shown").mkdir()
    with tempfile.TemporaryDirectory() as suites, serving(Path(suites), out.with_name("suites")):
        for name in ("conditions", "judges", "local", "unstated"):
            assert not unswayed.run(Path(suites, f"{name}.yaml"), out=out / name).failures
        for name in ("conditions", "judges"):
            shown = pl.DataFrame(list(unswayed.show(out / name)), infer_schema_length=None)
            shown.write_parquet(out.with_name("shown") / f"{name}.parquet", compression_level=19)
        # A smaller command, so that the rest of this run's trials wait in `stale/`.
        assert not unswayed.run(Path(suites, "local.yaml"), out=out / "local", limit=1).failures
        scratch = suites.encode()
    for run in out.iterdir():
        shutil.rmtree(run / "report")
        for name in ("flips.html", "summary.txt", ".scored"):
            (run / "private" / name).unlink()
        for manifest in run.rglob("manifest.json"):
            manifest.write_bytes(manifest.read_bytes().replace(scratch, b"."))


def make_scores(out):
    out.mkdir()
    sources = {name: PUBLISHED / name for name in STUDIES}
    sources["standard-2"] = sorted(PUBLISHED.glob("standard-2-*"))
    for name, source in sources.items():
        unswayed.score(source, full=True).write_parquet(out / f"{name}.parquet", compression_level=19)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    make_runs(folder / "runs")
    make_scores(folder / "scores")
