"""Agentweb in the admin of whichever project has it."""
