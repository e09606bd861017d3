"""What is wrong with the catalogue as it stands."""

from agentweb.engine.ranking import embedder
from agentweb.models import Call
from agentweb.policy.catalogue import current_catalogue
from agentweb.routing import Index
from agentweb.routing.lint import Finding, lint


def lint_catalogue() -> list[Finding]:
    """Retired tools are left out. Those that await admission are in, but are not yet unused."""
    listings = [each for each in current_catalogue().listings.values() if not each.entry.retired_at]
    called = set(Call.objects.values_list("tool", flat=True).distinct())
    unused = {each.tool.name for each in listings if each.entry.is_on} - called
    return lint(Index([each.document for each in listings], embedder=embedder()), unused=unused)
