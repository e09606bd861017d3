import json

from hypothesis import given, settings
from hypothesis import strategies as st

from agentweb.llm.draft import Draft

from .talk import Heard

TEXTS = st.text('{}[]"\\ a退', max_size=6)
OBJECTS = st.recursive(
    st.dictionaries(TEXTS, TEXTS | st.integers()),
    lambda inner: st.dictionaries(TEXTS, inner | st.lists(inner, max_size=2)),
    max_leaves=4,
)


@settings(deadline=None, derandomize=True, database=None)
@given(OBJECTS, st.integers(1, 9))
def test_a_call_is_heard_exactly_when_its_last_fragment_arrives(arguments, size):
    text, heard = json.dumps(arguments), Heard()
    draft = Draft(heard)
    call = draft.open_call()
    for start in range(0, len(text), size):
        assert heard.calls == []
        draft.add_to_call(call, text[start : start + size], name="f")
    draft.add_to_call(call, "\n")

    [(_, early)] = heard.calls
    assert early.arguments == text
    assert draft.as_response(None).message.calls == [early]
