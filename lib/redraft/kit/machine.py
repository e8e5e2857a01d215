"""What a result was made with."""

import os
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from redraft.kit.paths import CHECKOUT

PACKAGES = """redraft torch numpy scipy numba pandas spacy gensim datasketch kenlm chitchat-dataset
sacrebleu"""


def hardware(device: torch.device) -> dict[str, Any]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "processor": torch.cpu.get_capabilities().get("cpu_name") or platform.machine(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
    }


def versions() -> dict[str, str]:
    installed = {package.name: package.version for package in metadata.distributions()}
    wanted = {name: installed[name] for name in PACKAGES.split() if name in installed}
    return {"python": platform.python_version(), **wanted}


def commit(folder: Path = CHECKOUT) -> str | None:
    """The checkout's commit; None where there is no git or no repository."""
    try:
        command = ["git", "-C", str(folder), "rev-parse", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
