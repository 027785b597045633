"""What a worker's machine offers."""

import importlib.metadata
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PACKAGES = ("unswayed", "ray", "torch", "transformers", "vllm", "polars", "numpy")

TOLERANCE = {"float32": 1e-3, "float16": 0.1, "bfloat16": 0.75}
"""The largest difference in a label's log-probability that rounding explains."""

CUDA_DRIVER = 580
"""The oldest NVIDIA driver that runs CUDA 13, for which PyPI's torch and vLLM are built."""


@dataclass(frozen=True)
class Gpu:
    """A GPU as NVIDIA's driver reports it, whether or not torch can use it."""

    name: str
    capability: float
    driver: str


@dataclass(frozen=True)
class Abilities:
    """What decides the meaning of `auto` on a node."""

    vllm: bool
    cpu_bfloat16: bool
    """Without instructions for it, bfloat16 is several times slower than float32."""
    gpu_bfloat16: bool = True
    """Cards below compute capability 8, such as the T4 and V100, lack it."""


def abilities() -> Abilities:
    """Find this machine's abilities, without importing any library."""
    flags = _cpu_info("flags").split()
    return Abilities(
        vllm=importlib.util.find_spec("vllm") is not None,
        cpu_bfloat16="avx512_bf16" in flags or "amx_bf16" in flags,
        gpu_bfloat16=all(gpu.capability >= 8 for gpu in nvidia_gpus()),
    )


def nvidia_gpus() -> list[Gpu]:
    """Ask the driver for this machine's GPUs, which does not initialise CUDA."""
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout
        rows = (line.rsplit(", ", 2) for line in lines.splitlines())
        return [Gpu(name, float(capability), driver) for name, capability, driver in rows]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def unusable_gpu() -> str | None:
    """Say why torch cannot use this machine's GPU, if it has one that is not hidden on purpose."""
    import torch

    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or torch.cuda.is_available() or not (gpus := nvidia_gpus()):
        return None
    if not torch.version.cuda:
        cause = f"torch {torch.__version__} is built without CUDA. Install a CUDA build"
    else:
        cause = f"torch's CUDA {torch.version.cuda} does not start on driver {gpus[0].driver}. "
        cause += f"CUDA 13 needs driver {CUDA_DRIVER} or later"
    return f"torch cannot use this machine's {gpus[0].name}: {cause}"


def missing_compiler() -> str | None:
    """Say what Triton lacks here, if anything. vLLM and TRL run it on a GPU, and it builds a C extension."""
    if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
        return "GPU kernels need a C compiler, and there is none. Install gcc, or name another in CC"
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").is_file():
        package = f"python{sysconfig.get_python_version()}-dev"
        return f"GPU kernels need Python.h, which is missing. Install Python's headers, such as {package}"
    return None


def versions() -> dict[str, str]:
    """List the versions of Python and of the packages that shape a result."""
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    if vllm := sys.modules.get("vllm"):
        found["vllm"] = vllm.__version__  # Builds for other hardware go by other names.
    return found


def hardware(gpus: int, cores: int) -> str:
    """Describe the hardware. Before the engine has started, this would initialise CUDA too early for vLLM."""
    torch = sys.modules.get("torch")
    if gpus and torch and torch.cuda.is_available():
        return f"{gpus} × {torch.cuda.get_device_name()}"
    return f"{cores} × CPU core, {_cpu_info('model name') or platform.processor() or platform.machine()}"


def _cpu_info(key: str) -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith(key):
                return line.partition(":")[2].strip()
    return ""


def cores() -> int:
    """Count the cores that this process may use. Ray sets OMP_NUM_THREADS to those that a worker reserved."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    reserved = os.environ.get("OMP_NUM_THREADS", "")
    return min(allowed, int(reserved)) if reserved.isdigit() and int(reserved) else allowed


def peak_gigabytes() -> float:
    """Give the most main memory that this process has held so far."""
    import resource  # Not every system has it.

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
