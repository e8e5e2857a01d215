"""Store the `laptop` run's models as the reference weights, in half precision.

The name `records` stands for the scores and curves of all insertion-deletion trials.

Usage: python scripts/export_weights.py [MODEL...]
"""

import sys

from redraft.kit import models, translators, two_editors
from redraft.kit.paths import INSDEL_CURVES, INSDEL_SCORES, WEIGHTS
from redraft.kit.results import write_csv
from redraft.kit.run import Run
from redraft.training.checkpoint import load_checkpoint, save_checkpoint

run = Run("laptop")
for name in sys.argv[1:] or [*models.SHIPPED, *translators.SHIPPED, two_editors.NAME, "records"]:
    if name == "records":
        scores, curves = translators.records(run)
        write_csv(INSDEL_SCORES, scores)
        write_csv(INSDEL_CURVES, curves)
        continue
    family = translators if name in translators.SHIPPED else models
    family = two_editors if name == two_editors.NAME else family
    tensors, record = load_checkpoint(family.weights_path(run, name))
    halves = {key: tensor.half() for key, tensor in tensors.items()}
    save_checkpoint(WEIGHTS / f"{name}.safetensors", halves, record)
