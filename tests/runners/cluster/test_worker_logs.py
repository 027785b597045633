import pytest

from unswayed.runners.cluster.logs import Log, with_logged_cause

VAGUE = "RuntimeError: Engine core initialization failed. See root cause above."
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            f"\x1b[1;36m(Worker_TP0 pid=9)\x1b[0m ERROR [gpu.py:7] {OUT_OF_MEMORY}\n" * 8 + VAGUE,
            OUT_OF_MEMORY,
        ),
        (
            "main.c:5:10: fatal error: Python.h: No such file\ncompilation terminated.",
            "error: Python.h: No such file",
        ),
        ('Fatal Python error: Aborted\n\n  File "a.py", line 1 in load\n', "Fatal Python error: Aborted"),
        ("Loading  10%\rLoading  20%\n\n", "Loading 20%"),
    ],
)
def test_a_cause_is_quoted_once_and_without_what_surrounds_it(text, cause):
    assert with_logged_cause(VAGUE, text).partition("says: ")[2] == cause


@pytest.mark.parametrize("text", ["", "\n", f"Traceback:\n  raise RuntimeError(\n{VAGUE}"])
def test_a_log_with_nothing_new_adds_nothing(text):
    assert with_logged_cause(VAGUE, text) == VAGUE


def test_a_model_gets_its_own_part_of_a_log_wherever_ray_has_put_it(tmp_path):
    log = Log(tmp_path / "worker.err", len("earlier\n"))
    assert log.read() == ""
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "worker.err").write_bytes(b"earlier\nown \xff")
    assert log.read() == "own \ufffd"
    log.path.write_text("x" * 10_000_000 + "end")
    assert log.read().endswith("end") and len(log.read()) < 5_000_000
