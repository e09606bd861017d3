"""Static files, straight from the apps, so that an install or upgrade has no step to forget.

A page links to a file with a digest of its content. Only that address may be cached for good.
"""

import gzip
import hashlib
import mimetypes
from functools import cache
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import etag, require_safe


class VersionedStorage(StaticFilesStorage):
    def url(self, name: Any) -> str:
        version = _version(name)
        return super().url(name) + (f"?v={version}" if version else "")


@require_safe
@etag(lambda request, name: _version(name) and f'W/"{_version(name)}"')
def static_file(request: HttpRequest, name: str) -> HttpResponse:
    if name not in _paths():
        raise Http404
    kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
    is_current = request.GET.get("v") == _version(name)
    response = HttpResponse(
        _content(name),
        content_type=f"{kind}; charset=utf-8" if kind.startswith("text/") else kind,
        headers={
            "Cache-Control": "public, max-age=31536000, immutable" if is_current else "no-cache",
            "Vary": "Accept-Encoding",
        },
    )
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        response.content, response["Content-Encoding"] = _compressed(name), "gzip"
    return response


@cache
def _paths() -> dict[str, Path]:
    found: dict[str, Path] = {}
    for finder in finders.get_finders():
        for name, storage in finder.list([]):
            found.setdefault(Path(name).as_posix(), Path(storage.path(name)))
    return found


def _version(name: str) -> str | None:
    return _digest(name) if name in _paths() else None


@cache
def _content(name: str) -> bytes:
    return _paths()[name].read_bytes()


@cache
def _digest(name: str) -> str:
    return hashlib.sha256(_content(name)).hexdigest()[:12]


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_content(name), 6, mtime=0)
