"""One training loop, with its batches, checkpoints and devices."""
