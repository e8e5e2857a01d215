"""What a result was made with."""

import json
import os
import platform
import subprocess
from functools import cache
from importlib import metadata
from typing import Any

import torch

from redraft.kit.paths import IS_INSTALLED, SHIPPED_COURSE

PACKAGES = """redraft torch numpy scipy numba pandas spacy gensim datasketch kenlm chitchat-dataset
sacrebleu lemminflect"""


def hardware(device: torch.device) -> dict[str, Any]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "processor": torch.cpu.get_capabilities().get("cpu_name") or platform.machine(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
    }


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"the CPU, with {torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}"


@cache
def versions() -> dict[str, str]:
    installed = {package.name: package.version for package in metadata.distributions()}
    wanted = {name: installed[name] for name in PACKAGES.split() if name in installed}
    return {"python": platform.python_version(), **wanted}


@cache
def commit() -> str | None:
    """The checkout's commit, or the one that pip installed; None where neither is known."""
    if IS_INSTALLED:  # git would report whatever repository holds the environment
        origin = metadata.distribution("redraft").read_text("direct_url.json") or "{}"
        return json.loads(origin).get("vcs_info", {}).get("commit_id")
    try:
        command = ["git", "-C", str(SHIPPED_COURSE), "rev-parse", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
