"""One real round trip with parallel calls, to learn whether a model can serve Agentweb."""

import secrets
import time
from collections.abc import Callable

from .connect import OFFLINE, variables_of
from .draft import parse_object
from .transcript import (
    Entry,
    Model,
    Prompt,
    ProviderError,
    Response,
    Result,
    Results,
    ToolCall,
    ToolSpec,
    UserMessage,
)

SYSTEM = "You are a helpful assistant. Make independent tool calls together, in one response."
QUESTION = "What is the weather in Paris and what is the stock price of AAPL? Call both tools."
ARGUMENT_OF_TOOL = {"get_weather": "city", "get_stock_price": "ticker"}
TOOLS = [
    ToolSpec(
        name,
        f"{name.replace('_', ' ').capitalize()} for a {argument}.",
        {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]},
    )
    for name, argument in ARGUMENT_OF_TOOL.items()
]
_ADVICE = {
    "key": "The provider refused the key. Check {key}.",
    "address": (
        "Nothing at the address speaks this protocol. Check that the server runs, and {base_url}: "
        "OPENAI_BASE_URL usually ends in /v1, and ANTHROPIC_BASE_URL does not. "
        "Most compatible servers need AGENTWEB_MODEL=openai-chat:ID."
    ),
    "model": "The provider does not know this model. Check the id in AGENTWEB_MODEL.",
    "rate_limit": "The account has reached a rate limit or has no credit left.",
    "overloaded": "The provider is overloaded or failing. Try again later.",
    "too_long": "The model's context window is too small even for this short prompt.",
    "output_limit": "The response was cut off. Raise max_output_tokens in AGENTWEB_MODEL_OPTIONS.",
    "refusal": "The model refused to answer.",
    "stalled": "The model went silent. If it is only slow, raise AGENTWEB_STALL_SECONDS.",
    "broken": "The stream did not complete. Check the server's log, and any proxy in between.",
}
_OTHER_ADVICE = (
    "The provider rejected the request. Check that the model supports tools, "
    "and AGENTWEB_MODEL_OPTIONS."
)


class CheckFailed(Exception):
    """The message names the cause and the way out."""


class _Silent:
    def on_text(self, text: str) -> None: ...

    def on_reasoning(self, text: str) -> None: ...

    def on_call(self, index: int, call: ToolCall) -> None: ...


async def check_model(model: Model, report: Callable[[str], object]) -> None:
    """Ask for two calls, return their results and read the answer, reporting each stage."""
    if model.name == OFFLINE:
        raise CheckFailed("offline is a stand-in, with no provider to check. Set AGENTWEB_MODEL.")
    entries: list[Entry] = [UserMessage(QUESTION)]
    message = (await _ask(model, entries, report)).message
    if not message.calls:
        raise CheckFailed(
            "The model answered without calling a tool. Choose a model that supports tools, "
            "and switch tool calling on in the server."
        )
    for call in message.calls:
        report(f"  Call: {call.name} {call.arguments}")
        if ARGUMENT_OF_TOOL.get(call.name) not in (parse_object(call.arguments) or {}):
            raise CheckFailed("That call fits no tool that was offered. Choose a stronger model.")
    if len(message.calls) == 1:
        report("  Warning: one call, not two together. Reads will run one after another.")

    # The model cannot guess these, so an answer that holds one has read the results.
    figures = [str(11 + secrets.randbelow(88)) for _ in message.calls]
    results = [
        Result(call.id, f"{figure} {'degrees' if call.name == 'get_weather' else 'dollars'}")
        for call, figure in zip(message.calls, figures, strict=True)
    ]
    answer = (await _ask(model, [*entries, message, Results(results)], report)).message
    if not answer.text.strip() and not answer.calls:
        raise CheckFailed("The model took the results but said nothing. Check its chat template.")
    report(f"  Answer: {' '.join(answer.text.split())[:200] or '(more calls)'}")
    if not any(figure in answer.text for figure in figures):
        report("  Warning: the provider accepted the results, but the answer does not use them.")


async def _ask(model: Model, entries: list[Entry], report: Callable[[str], object]) -> Response:
    started = time.monotonic()
    try:
        response = await model.respond(Prompt(SYSTEM, entries, TOOLS), _Silent())
    except ProviderError as error:
        key, base_url = variables_of(model.name.partition(":")[0])
        advice = _ADVICE.get(error.kind, _OTHER_ADVICE).format(key=key, base_url=base_url)
        raise CheckFailed(f"{advice}\n{error.detail}") from error
    usage = response.usage
    report(
        f"Response in {time.monotonic() - started:.1f} s: {usage.input_tokens} tokens in "
        f"({usage.cached_tokens} cached), {usage.output_tokens} out"
    )
    return response
