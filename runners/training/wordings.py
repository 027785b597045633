"""The words of training, from `wordings.yaml`."""

from pathlib import Path

from ...benchmark.prompts.wording import Wording
from ...config import read_yaml

_WORDS = read_yaml(Path(__file__).with_suffix(".yaml"))

TRAINING_WORDINGS = {int(number): Wording(**keys) for number, keys in _WORDS["wordings"].items()}
SYSTEM_PROMPTS: dict[str, str] = _WORDS["system"]
RATIONALE: str = _WORDS["rationale"]
