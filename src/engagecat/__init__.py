"""Engagement-aware computerized adaptive testing."""

from engagecat import engagement, forms, irt, pins, report, selection, simulate
from engagecat.bank import ItemBank
from engagecat.blueprint import Blueprint, BlueprintError
from engagecat.calibration import calibrate
from engagecat.cat.design import Design
from engagecat.cat.stopping import SPRT, Interval
from engagecat.check import check_data
from engagecat.data import ResponseData
from engagecat.files import read_bank, read_data, write_bank, write_mirtcat, write_table
from engagecat.live import LiveTest

__all__ = [
    "SPRT",
    "Blueprint",
    "BlueprintError",
    "Design",
    "Interval",
    "ItemBank",
    "LiveTest",
    "ResponseData",
    "calibrate",
    "check_data",
    "engagement",
    "forms",
    "irt",
    "pins",
    "read_bank",
    "read_data",
    "report",
    "selection",
    "simulate",
    "write_bank",
    "write_mirtcat",
    "write_table",
]
