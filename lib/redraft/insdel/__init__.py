"""The Insertion-Deletion Transformer of Ruis et al. 2020."""
