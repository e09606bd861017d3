"""Sends a request through a provider's SDK and reads its stream: retries, stalls and failures."""

import asyncio
import contextlib
import importlib
import json
import os
import re
from collections.abc import Mapping
from typing import Any

import httpx2
import tenacity

from .adapter import Adapter, Target, merged
from .connect import variables_of
from .draft import Draft
from .failures import NativeBlocksRefused, Transient, failure_from, retry_after
from .history import retold
from .transcript import Listener, Prompt, ProviderError, Response

ATTEMPTS = 3
LONGEST_RETRY_AFTER = 30
CONNECT_SECONDS = 10
MOST_CONNECTIONS = 5000
DRAIN_SECONDS = 0.25  # How long the end of the body may take after the final event.
LARGEST_EVENT = 32 * 2**20
LONGEST_DETAIL = 400
_NO_KEY = "no-key-needed"
_backoff = tenacity.wait_exponential(multiplier=0.4) + tenacity.wait_random(0, 0.2)


class StreamingModel:
    def __init__(
        self,
        protocol: str,
        model_id: str,
        adapter: type[Adapter],
        options: Mapping[str, Any],
        stall_seconds: float,
    ) -> None:
        self.name = f"{protocol}:{model_id}"
        self._adapter = adapter
        self._extra_fields = options.get(protocol, {})
        self._stall_seconds = stall_seconds
        self._sdk = importlib.import_module("anthropic" if protocol == "anthropic" else "openai")
        self._key, self._base_url = _read_access(protocol)
        self._client = self._new_client()
        self._target = Target(self.name, model_id, self._client.base_url.host, options)

    def _new_client(self) -> Any:
        is_openai = self._sdk.__name__ == "openai"
        client = self._sdk.AsyncOpenAI if is_openai else self._sdk.AsyncAnthropic
        # The default of 5 idle seconds would mean a new TLS handshake for most messages.
        limits = httpx2.Limits(max_connections=MOST_CONNECTIONS, keepalive_expiry=50)
        return client(
            api_key=self._key,
            base_url=self._base_url,
            # The SDKs retry no failure inside a stream, and one obeys a Retry-After of any length.
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            # aiohttp reads a stream for about two thirds of the default transport's CPU.
            http_client=self._sdk.DefaultAioHttpClient(limits=limits),
        )

    async def close(self) -> None:
        await self._client.close()

    async def respond(self, prompt: Prompt, listener: Listener) -> Response:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_worth_retrying),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=_pause,
            reraise=True,
        )
        try:
            return await retrying(self._attempt, prompt, listener)
        except NativeBlocksRefused:
            plain = retold(prompt)
            if list(plain.entries) == list(prompt.entries):
                raise
            return await retrying(self._attempt, plain, listener)

    async def _attempt(self, prompt: Prompt, listener: Listener) -> Response:
        draft = Draft(listener)
        exchange = self._adapter(self._target, prompt, draft)
        body = merged(exchange.body(), self._extra_fields)
        try:
            # Half of a surrogate pair is valid neither as UTF-8 nor, to providers, as an escape.
            await self._stream(exchange, _to_json(body).encode(errors="replace"))
            return draft.as_response(exchange.finish())
        except ProviderError as error:
            # A failure after the listener has heard something is final.
            failure = (ProviderError if draft.heard else type(error))(
                error.kind, self._safe(error.detail), draft.usage
            )
            if isinstance(failure, Transient) and isinstance(error, Transient):
                failure.retry_after = error.retry_after
            raise failure from None

    async def _stream(self, exchange: Adapter, body: bytes) -> None:
        try:
            async with asyncio.timeout(None) as timeout:
                with contextlib.closing(_Watchdog(timeout, self._stall_seconds)) as watchdog:
                    response = await self._post(exchange, body)
                    try:
                        await _read_events(response, exchange, watchdog)
                    finally:
                        await response.aclose()
        except TimeoutError:
            if not exchange.ended:
                detail = f"The model sent nothing for {self._stall_seconds:g} seconds."
                raise ProviderError("stalled", detail) from None
        except httpx2.RequestError as error:
            if not exchange.ended:
                raise Transient("broken", f"The stream broke: {error}") from None

    async def _post(self, exchange: Adapter, body: bytes) -> httpx2.Response:
        # The SDKs' typed methods would cost several times the CPU, for objects that we never use.
        try:
            response: httpx2.Response = await self._client.post(
                exchange.path, cast_to=httpx2.Response, content=body, stream=True
            )
        except self._sdk.APIStatusError as error:
            failure = failure_from(error.body, error.status_code, files=exchange.has_files)
            if isinstance(failure, Transient):
                failure.retry_after = retry_after(error.response.headers)
            raise failure from None
        except self._sdk.APIConnectionError as error:
            detail = f"No answer from {self._target.host}: {error.__cause__ or error}"
            raise Transient("address", detail) from None
        return response

    def _safe(self, detail: str) -> str:
        if len(self._key) >= 8:  # A shorter one is a placeholder, and may be an ordinary word.
            detail = detail.replace(self._key, "[key]")
        return re.sub(r"\bsk-[\w*.-]{6,}", "[key]", detail)[:LONGEST_DETAIL]


class _Watchdog:
    """Expires a timeout after a silence. Moving the timeout at each event would cost far more."""

    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self._timeout = timeout
        self._seconds = seconds
        self._loop = asyncio.get_running_loop()
        self.feed()
        self._check()

    def feed(self) -> None:
        self._deadline = self._loop.time() + self._seconds

    def expire_in(self, seconds: float) -> None:
        self.close()
        if not self._timeout.expired():
            self._timeout.reschedule(self._loop.time() + seconds)

    def close(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        self._timer = self._loop.call_at(self._deadline, self._check)
        if self._loop.time() >= self._deadline:
            self.expire_in(0)


async def _read_events(response: httpx2.Response, exchange: Adapter, watchdog: _Watchdog) -> None:
    content_type = response.headers.get("content-type", "nothing")
    if not content_type.lower().startswith("text/event-stream"):
        raise ProviderError("address", f"The server sent {content_type}, not an event stream.")
    # Only a body that was read to its end leaves the connection open for the next request.
    async for event in httpx2.EventSource(response, max_event_size=LARGEST_EVENT):
        watchdog.feed()
        if exchange.ended or not event.data:
            continue
        if event.data.startswith("[DONE]"):
            exchange.ended = True
        else:
            try:
                exchange.read(json.loads(event.data))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise ProviderError("broken", f"An event could not be read: {error}") from None
        if exchange.ended:
            watchdog.expire_in(DRAIN_SECONDS)


def _read_access(protocol: str) -> tuple[str, str]:
    key_variable, url_variable = variables_of(protocol)
    key = os.environ.get(key_variable, "").strip()
    base_url = os.environ.get(url_variable, "").strip()
    if not key and not base_url:
        raise ValueError(f"Set {key_variable}, or {url_variable} for a server that needs no key.")
    if not (key.isascii() and key.isprintable()):
        raise ValueError(f"{key_variable} holds characters that no key has: copy it again.")
    if base_url and not _is_address(base_url):
        raise ValueError(f"{url_variable} is not an address of the form http(s)://HOST[:PORT].")
    official = (
        "https://api.anthropic.com" if protocol == "anthropic" else "https://api.openai.com/v1"
    )
    return key or _NO_KEY, base_url or official


def _is_address(text: str) -> bool:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        return False
    return url.scheme in ("http", "https") and bool(url.host) and (url.port or 0) < 2**16


def _to_json(body: Mapping[str, Any]) -> str:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":"))


def _worth_retrying(error: BaseException) -> bool:
    return isinstance(error, Transient) and (error.retry_after or 0) <= LONGEST_RETRY_AFTER


def _pause(state: tenacity.RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return _backoff(state) if asked is None else float(asked)
