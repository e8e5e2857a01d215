"""Tensors and a JSON record in one safetensors file. docs/weights.md describes the format."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from redraft.errors import UserError
from redraft.files import atomic

FORMAT_VERSION = 1


def save_checkpoint(path: Path, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
    metadata = {"redraft": json.dumps({**record, "format_version": FORMAT_VERSION})}
    # A copy, since cuDNN keeps an LSTM's weights as views of one buffer.
    own = {name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as partial:
        partial.write_bytes(save(own, metadata))


def load_checkpoint(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})["redraft"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, OSError) as error:
        raise UserError(f"{path} is missing, damaged or not a checkpoint ({error}).") from None
    if record["format_version"] != FORMAT_VERSION:
        raise UserError(
            f"{path} has checkpoint format {record['format_version']}, which needs a newer Redraft."
        )
    return tensors, record
