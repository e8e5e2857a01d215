"""Tables and figures, computed from scores."""
