"""What Agentweb itself says in a conversation. Each is translated when it is shown."""

from django.utils.translation import gettext_noop

STOPPED = gettext_noop("Stopped.")
STOPPED_BUT_RUNNING = gettext_noop(
    "Stopped, but %(tools)s had already started and cannot be stopped. Its result will appear here."
)
STEP_LIMIT = gettext_noop(
    "This turn reached its limit of %(limit)s steps. Send a message to carry on."
)
CALL_LIMIT = gettext_noop(
    "This turn reached its limit of %(limit)s tool calls. Send a message to carry on."
)
TOKEN_LIMIT = gettext_noop(
    "This turn reached its limit of %(limit)s tokens. Send a message to carry on."
)
BUDGET_SPENT = gettext_noop(
    "Today's budget of %(limit)s tokens for %(holder)s is used up. It starts again at midnight UTC."
)
EQUAL_FAILURES = gettext_noop(
    "The same call failed %(limit)s times, so this turn was ended. Send a message to carry on."
)
TRIMMED = gettext_noop(
    "This conversation is long, so the model no longer sees its earliest parts. They stay here."
)
INTERRUPTED = gettext_noop("The server was interrupted, so this step starts again.")
OWNER_GONE = gettext_noop("This account is no longer active.")
EMPTY_ANSWER = gettext_noop("The model gave an empty answer.")
NO_MODEL = gettext_noop("No model can be used. %(detail)s")
OUR_FAULT = gettext_noop("Something went wrong in Agentweb. The server's log has it as %(detail)s.")
PROVIDER_FAILURES = {
    "key": gettext_noop("The model's provider did not accept the API key. %(detail)s"),
    "address": gettext_noop("The model's provider could not be reached. %(detail)s"),
    "model": gettext_noop("The provider does not know this model. %(detail)s"),
    "rate_limit": gettext_noop("The model's provider is limiting our requests. %(detail)s"),
    "overloaded": gettext_noop("The model's provider is overloaded or failing. %(detail)s"),
    "too_long": gettext_noop("This turn is too long for the model, even shortened. %(detail)s"),
    "attachment": gettext_noop(
        "The model cannot take an attachment. Retry goes on without images and PDFs. %(detail)s"
    ),
    "output_limit": gettext_noop(
        "The answer was cut off at the model's output limit, so nothing in it was requested."
        " %(detail)s"
    ),
    "refusal": gettext_noop("The model refused to answer. %(detail)s"),
    "stalled": gettext_noop("The model went silent, and its answer timed out. %(detail)s"),
    "broken": gettext_noop(
        "The model's answer broke off, so nothing in it was requested. %(detail)s"
    ),
    "rejected": gettext_noop("The model's provider refused the request. %(detail)s"),
}
