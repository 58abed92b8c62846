"""Item response theory on plain arrays, in the logistic metric (D = 1)."""

from engagecat.irt.curves import information, probability, test_information
from engagecat.irt.estimators import Estimate, eap, map, ml, wle

__all__ = ["Estimate", "eap", "information", "map", "ml", "probability", "test_information", "wle"]
