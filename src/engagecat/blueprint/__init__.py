"""What a test must contain, and the one solver that shadow tests and fixed forms share."""

from engagecat.blueprint.constraints import BlueprintError, Constraints
from engagecat.blueprint.spec import Blueprint

__all__ = ["Blueprint", "BlueprintError", "Constraints"]
