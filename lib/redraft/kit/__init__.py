"""Settings, runs, their cache and budget, and the one table of models."""
