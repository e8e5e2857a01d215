"""Which sentences are within a Jaccard distance of which, and pairs to train on."""
