"""The language models that the editor is measured against."""
