"""Engagement-aware computerized adaptive testing."""

from engagecat.bank import ItemBank
from engagecat.data import ResponseData

__all__ = ["ItemBank", "ResponseData"]
