"""The builder: a notebook screen on which an author picks items and sees the predictions move."""

from engagecat.forms.builder.screen import Builder

__all__ = ["Builder"]
