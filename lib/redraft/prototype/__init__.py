"""The prototype-then-edit model of Guu et al. (2018)."""
