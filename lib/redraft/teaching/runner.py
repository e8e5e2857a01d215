"""Execute the course's notebooks with papermill."""

import logging
import sys
import time
from pathlib import Path
from typing import Any

from redraft.errors import UserError
from redraft.kit.costs import Work
from redraft.kit.run import Run
from redraft.results.saving import describing
from redraft.teaching.notebooks import needs_of


def work_of(notebooks: list[Path]) -> Work:
    needs = list(map(needs_of, notebooks))
    names = tuple(name for each in needs for name in each.models)
    return Work(names, any(each.scores for each in needs), sum(each.seconds for each in needs))


def run_notebooks(run: Run, notebooks: list[Path]) -> None:
    """Stop at the first failure. What was finished stays in the cache and the results."""
    if any(needs_of(notebook).data == "neighbors" for notebook in notebooks):
        run.require_neighbors()
    for notebook in notebooks:
        print(f"{notebook.stem} ...", flush=True)
        start = time.perf_counter()
        # Prepared here, a bad corpus is a plain message, not a failed cell.
        if needs_of(notebook).data:
            _ = run.corpus
        _execute(run, notebook)
        minutes = (time.perf_counter() - start) / 60
        with describing(run) as record:
            record["minutes"][notebook.stem] = round(minutes, 2)
        print(f"{notebook.stem} took {minutes:.1f} minutes", flush=True)
    print(f"Results are in {run.figures}, and executed notebooks in {run.folder}.")


def _execute(run: Run, notebook: Path) -> None:
    import papermill
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient.exceptions import DeadKernelError

    class OwnKernel(AsyncKernelManager):
        """This interpreter's kernel, whatever the user has installed under its name."""

        def __init__(self, **options: Any) -> None:
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)
            self.transport_encryption = "auto"

    parameters = {
        "profile": run.flags.profile,
        "corpus": run.flags.corpus,
        "overrides": [*run.flags.sized, *run.flags.overrides],
        "name": run.name,
        "out": run.out and str(run.out),
    }
    executed = run.folder / notebook.name
    run.folder.mkdir(parents=True, exist_ok=True)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    # papermill itself only warns of a parameter that the notebook lacks, and goes on.
    if unknown := parameters.keys() - papermill.inspect_notebook(notebook).keys():
        raise UserError(f"{notebook.name} has no parameter {', '.join(sorted(unknown))}.")
    try:
        papermill.execute_notebook(
            notebook,
            executed,
            parameters,
            kernel_name="python3",
            kernel_manager_class=OwnKernel,
            shutdown_kernel="immediate",
            coalesce_streams=True,
            stderr_file=sys.stderr,  # warnings, such as that of a damaged cache entry
            progress_bar=sys.stderr.isatty(),
        )
    except papermill.PapermillExecutionError as error:
        # papermill counts from 0, and counts the cell of parameters that it put in.
        raise UserError(
            f"{notebook.name} failed in cell {error.cell_index} (In [{error.exec_count}]): "
            f"{error.ename}: {error.evalue}\nThe notebook so far is {executed}. "
            "Finished work is kept, and the same command goes on from it."
        ) from None
    except DeadKernelError:
        raise UserError(
            f"The kernel died in {notebook.name}, perhaps for lack of memory. "
            f"The last cell with a number in {executed} was the last to finish."
        ) from None
