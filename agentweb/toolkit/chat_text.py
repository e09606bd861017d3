"""Keeps untrusted text plain in chat services, which all escape differently."""

import re

LOOKALIKES = str.maketrans("@<>[]*_~`|\\#&:", "＠‹›［］∗＿∼ˋ∣＼＃＆∶")
MARKUP = re.compile(
    r"""
      [@<>\[\]*~`|\\]                  # mentions, tags, links, images, emphasis, code
    | (?<![^\W_])_ | _(?![^\W_])       # emphasis; inside a word, as in refund_order, it is none
    | ^[ \t]*\#+(?=\s)                 # headings
    | &(?=\#?\w+;)                     # entities, which some services decode
    """,
    re.VERBOSE | re.MULTILINE,
)
# Control characters, and those that reverse the direction of what follows.
HIDDEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def defuse(text: str, *, keep_addresses: bool = False) -> str:
    """Swap the characters of mentions and markup for ones that only look like them.

    Services fetch the web addresses in a message, so these are broken too. Keep them only in
    text that a person has approved.
    """
    text = MARKUP.sub(lambda match: match[0].translate(LOOKALIKES), HIDDEN.sub("", text))
    return text if keep_addresses else text.replace("://", "://".translate(LOOKALIKES))
