"""The large data set's tools, for a server: AGENTWEB_TOOLS=tests.benchmarks.large_tools."""

from tests.benchmarks.large import TOOLS, declare_tools

declare_tools(TOOLS)
