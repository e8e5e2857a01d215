"""The one exception that is the user's to mend."""


class UserError(ValueError):
    """Bad input or settings. The command line prints the message and no traceback."""
