"""The one exception that is the user's to mend."""

import re


class UserError(ValueError):
    """Bad input or settings. The command line prints the message and no traceback."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


def check_names(name: str, label: str, taken: bool) -> None:
    """Of a user's model or task. The name goes into file names, and the label into plots."""
    if taken:
        raise UserError(f"The name {name!r} or the label {label!r} is taken. Choose another.")
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise UserError(f"The name {name!r} must begin with a-z, and hold only a-z, 0-9, - and _.")
    if not re.fullmatch(r"[^\W_][^$\n]*", label):
        raise UserError(f"The label {label!r} must begin with a letter or a digit, and hold no $.")
