"""Importing this module registers the shop's tools."""

from . import mail, reads, reports, writes

__all__ = ["mail", "reads", "reports", "writes"]
