"""Store the `laptop` run's models as the reference weights, in half precision.

Usage: python scripts/export_weights.py [MODEL...]
"""

import sys

from redraft.kit import models
from redraft.kit.paths import WEIGHTS
from redraft.kit.run import Run
from redraft.training.checkpoint import load_checkpoint, save_checkpoint

run = Run("laptop")
for name in sys.argv[1:] or [name for name in models.MODELS if name != "warm-start"]:
    tensors, record = load_checkpoint(models.weights_path(run, name))
    halves = {key: tensor.half() for key, tensor in tensors.items()}
    save_checkpoint(WEIGHTS / f"{name}.safetensors", halves, record)
