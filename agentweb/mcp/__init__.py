"""Turns the tools of MCP servers into toolkit tools."""
