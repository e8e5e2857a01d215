"""JupyterLab, set up for the course."""

import os
import sys
from pathlib import Path
from typing import Any

from redraft.errors import UserError
from redraft.kit.paths import IS_INSTALLED, SHIPPED_COURSE, course_file
from redraft.progress import WIDGET
from redraft.teaching.notebooks import say_if_outdated

_SETTINGS = Path(__file__).parent / "lab_settings"  # which open Markdown files rendered


def start(options: list[str]) -> None:
    """Its root is the course's folder, so that links to the manual and the results lie within."""
    root = course_file("notebooks").parent
    if IS_INSTALLED and root == SHIPPED_COURSE:
        raise UserError("There is no course here. Make one with `redraft init DIR`, and go there.")
    say_if_outdated(root / "notebooks")
    first = min(root.glob("notebooks/*.ipynb")).name
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    ours = [
        f"--ServerApp.root_dir={root}",
        f"--LabApp.default_url=/lab/tree/notebooks/{first}",
        f"--LabApp.app_settings_dir={_SETTINGS}",
        f"--ContentsManager.pre_save_hook={__name__}._before_saving",
    ]
    from jupyterlab.labapp import main

    main([*ours, *options])


def _before_saving(model: dict[str, Any], **_: Any) -> None:
    if model["type"] == "notebook":
        for cell in model["content"]["cells"]:
            if "outputs" in cell:
                cell["outputs"] = lasting(cell["outputs"])


def lasting(outputs: list[Any]) -> list[Any]:
    """A widget dies with its kernel, so only the still picture that came with it is kept."""
    for output in outputs:
        output.get("data", {}).pop(WIDGET, None)
    return [output for output in outputs if output.get("data", True)]
