"""Generating text by editing: the library behind the Redraft notebooks."""

__version__ = "0.1.0"
