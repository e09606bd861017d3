"""Runs the whole product against a real model server: a read, then an approved write.

    python -m tests.real_model http://127.0.0.1:8080 [--model ID] [--protocol P]...

It proves the protocol, not the model's judgement, so a weak model gets several tries.
"""

import argparse
import json

from tests.support.model import PROTOCOLS
from tests.support.people import until
from tests.support.site import Site

# At temperature 0, the same words would only fail in the same way.
OPENINGS = ("", "Use your tool. ", "Hello. ", "One call, please. ", "Quickly: ", "I need help. ")
TOOLS = '''
from agentweb import tool

@tool(effect="read", domain="weather")
def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"It is 18 degrees and sunny in {city}."

@tool(domain="tables")
def book_table(restaurant: str) -> str:
    """Book a table at a restaurant."""
    with open("ledger", "a") as ledger:
        ledger.write("booked\\n")
    return f"A table is booked at {restaurant}."
'''


def rest(chat):
    return until(lambda: (now := chat.read())["status"] != "working" and now, "the model", 600)


def first_call(person, text, state):
    for opening in OPENINGS:
        chat = person.chat()
        chat.post(opening + text)
        now = rest(chat)
        if found := [call for call in now["tool_calls"] if call["state"] == state]:
            return chat, found
    raise SystemExit(f"No {state} call in {len(OPENINGS)} tries. The last: {now['messages']}")


def check_result_was_taken(site, chat):
    """The server answered a request that held the results, whatever it then said."""
    rest(chat)
    source = (
        "from agentweb.models import *; import json, sys\n"
        "ids = Message.objects.filter(conversation=sys.argv[1]).values('pk')\n"
        "steps = Step.objects.filter(pk__in=ids).order_by('created_at')\n"
        "print(json.dumps(list(steps.values_list('failure', flat=True))))"
    )
    failures = json.loads(site.python(source, chat.id))
    assert len(failures) > 1 and failures[1] in ("", "output_limit"), chat.texts("notice")


def run(url, protocol, model):
    env = {
        "AGENTWEB_MODEL": f"{protocol}:{model}",
        "AGENTWEB_MODEL_OPTIONS": '{"max_output_tokens": 200}',
        "AGENTWEB_STEPS_PER_TURN": "2",
        "OPENAI_BASE_URL": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
    }
    with Site(tools=TOOLS, env=env) as site:
        reader, writer, approver = site.people(
            reader={"use": "get_weather"}, writer={"use": "book_table"}, approver={"approve": "*"}
        )
        site.serve()
        chat, [read, *_] = first_call(reader, "What is the weather in Paris?", "succeeded")
        check_result_was_taken(site, chat)

        chat, [write, *others] = first_call(writer, "Book a table at Luigi.", "pending")
        ledger = site.directory / "ledger"
        assert not ledger.exists()
        for other in others:
            approver.reject(other)
        approver.wait_for(approver.approve(write), "succeeded")
        check_result_was_taken(site, chat)
        assert ledger.read_text() == "booked\n"
        print(f"{protocol}: read {read['arguments']}; approved and ran {write['arguments']} once")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url", help="the server's address, without /v1")
parser.add_argument("--model", default="local")
parser.add_argument("--protocol", choices=PROTOCOLS, action="append")
options = parser.parse_args()
for protocol in options.protocol or PROTOCOLS:
    run(options.url.rstrip("/"), protocol, options.model)
