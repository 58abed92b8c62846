"""Responses and response times, checked once and frozen."""

from engagecat.data.cells import MAX_CELLS
from engagecat.data.responses import ResponseData

__all__ = ["MAX_CELLS", "ResponseData"]
