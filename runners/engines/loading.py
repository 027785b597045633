"""What the local engines share when they start."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ...benchmark.conversation import ModelError

if TYPE_CHECKING:
    from ...benchmark.model import Model

_PASSING = ("couldn't connect", "Address already in use", "Free memory on device")
"""Failures of the moment: the network, a port that another engine took, a GPU not yet released."""


def source_args(model: Model) -> dict[str, Any]:
    """Arguments of every `from_pretrained`. Left unset, `trust_remote_code` would prompt on the terminal."""
    return {"revision": model.revision, "trust_remote_code": model.trust_remote_code}


def cores() -> int:
    """How many cores this process may use. Ray sets OMP_NUM_THREADS to those that a worker reserved."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    reserved = os.environ.get("OMP_NUM_THREADS", "")
    return min(allowed, int(reserved)) if reserved.isdigit() and int(reserved) else allowed


@contextmanager
def explained(model: Model, what: str) -> Iterator[None]:
    """Turn a failure to load `what` into a `ModelError`, unless another attempt might succeed."""
    try:
        yield
    except (OSError, ValueError, TypeError, LookupError, ImportError, NotImplementedError) as error:
        reason = " ".join(str(error).split())
        if isinstance(error, ConnectionError | TimeoutError) or any(sign in reason for sign in _PASSING):
            raise
        if "trust_remote_code" in reason and not model.trust_remote_code:
            reason = "it runs its publisher's own code. If you trust that code, set `trust_remote_code: true`"
        raise ModelError(f"{model.name}: cannot load {what} from {model.path}: {reason}") from error
