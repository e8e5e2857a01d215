"""Copy the outputs of a `lesson` run into notebooks/, without timings, bars or widgets.

Usage: python scripts/store_outputs.py [NOTEBOOK...]
"""

import sys

import nbformat

from redraft.kit.paths import NOTEBOOKS
from redraft.kit.run import Run
from redraft.teaching.lab import lasting
from redraft.teaching.notebooks import find_notebooks


def code_cells(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    return [cell for cell in code if "injected-parameters" not in cell.metadata.get("tags", [])]


for path in find_notebooks(sys.argv[1:], NOTEBOOKS):
    notebook = nbformat.read(path, 4)
    executed = nbformat.read(Run("lesson").folder / path.name, 4)
    cells, results = code_cells(notebook), code_cells(executed)
    if [cell.source for cell in cells] != [cell.source for cell in results]:
        sys.exit(f"The code of {path.name} has changed since it was run.")
    for count, (cell, result) in enumerate(zip(cells, results, strict=True), 1):
        cell.execution_count = count
        cell.outputs = lasting(result.outputs)
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
    nbformat.write(notebook, path)
