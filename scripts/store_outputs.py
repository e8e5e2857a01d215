"""Copy the outputs of a `lesson` run into notebooks/, without timings or progress bars.

Usage: python scripts/store_outputs.py [NOTEBOOK...]
"""

import sys

import nbformat

from redraft.kit.paths import NOTEBOOKS
from redraft.kit.run import Run
from redraft.kit.runner import find_notebooks
from redraft.progress import WIDGET

for path in find_notebooks(sys.argv[1:], NOTEBOOKS):
    notebook = nbformat.read(path, 4)
    executed = nbformat.read(Run("lesson").folder / path.name, 4)
    cells = [cell for cell in executed.cells if "injected-parameters" not in cell.metadata.tags]
    if [cell.source for cell in cells] != [cell.source for cell in notebook.cells]:
        sys.exit(f"{path.name} has changed since it was run.")
    code = [pair for pair in zip(notebook.cells, cells, strict=True) if "outputs" in pair[0]]
    for count, (cell, result) in enumerate(code, 1):
        cell.execution_count = count
        cell.outputs = [each for each in result.outputs if WIDGET not in each.get("data", {})]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    nbformat.write(notebook, path)
