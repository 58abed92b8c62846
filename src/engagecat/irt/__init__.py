"""Item response theory on plain arrays, in the logistic metric (D = 1)."""

from engagecat.irt.curves import information, probability, test_information

__all__ = ["information", "probability", "test_information"]
