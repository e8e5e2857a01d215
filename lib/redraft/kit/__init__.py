"""Settings, the run folder and its cache, the notebook runner and the command line."""
