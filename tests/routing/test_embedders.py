import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from agentweb.routing import Index, open_embedder


def test_off_means_no_embedder(tmp_path):
    assert open_embedder(" OFF ", tmp_path) is None


def test_an_endpoint_finds_a_tool_that_shares_no_word(shop, embedder):
    [match] = Index(shop, embedder=embedder).rank("my money", explain=True)
    assert (match.name, match.reasons) == ("refund_order", (f"similarity: {match.score:.2f}",))


def test_another_server_never_gets_the_openai_key(shop, endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-only")
    Index(shop, embedder=open_embedder("openai:topics", tmp_path, base_url=endpoint.url))
    assert endpoint.keys == {"Bearer none"}


def test_only_changed_text_is_embedded_again(shop, embedder, endpoint):
    Index(shop, embedder=embedder)
    endpoint.texts.clear()
    Index([replace(shop[0], description="Changed."), *shop[1:]], embedder=embedder)
    assert endpoint.texts == ["ready", "Changed."]


def test_models_do_not_share_vectors(embedder, endpoint, tmp_path):
    embedder.embed_documents(["refund"])
    open_embedder("openai:other", tmp_path, base_url=endpoint.url).embed_documents(["refund"])
    assert endpoint.texts == ["refund", "refund"]


def test_the_cache_holds_no_text_and_no_live_query(shop, embedder, tmp_path):
    index = Index(shop, past_queries={"get_order": ["Zelda's parcel"]}, embedder=embedder)
    [file] = tmp_path.iterdir()
    stored = file.read_bytes()
    index.rank("my money")
    assert file.read_bytes() == stored
    assert b"Zelda" not in stored


def test_vectors_unused_for_a_month_are_dropped(embedder, endpoint, monkeypatch):
    embedder.embed_documents(["kept", "erased"])
    later = time.time() + 31 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    embedder.embed_documents(["kept"])
    embedder.embed_documents(["kept", "erased"])
    assert endpoint.texts == ["kept", "erased", "erased"]


def test_processes_fill_one_cache_together(tmp_path):
    script = """
import pathlib, sys
from agentweb.routing import Embedder
class Numbers(Embedder):
    def compute(self, texts, timeout):
        return [[1, int(text)] for text in texts]
vectors = Numbers("n", pathlib.Path(sys.argv[1])).embed_documents([str(n) for n in range(600)])
assert [round(y / x) for x, y in vectors] == list(range(600))
"""
    processes = [subprocess.Popen([sys.executable, "-c", script, tmp_path]) for _ in range(3)]
    assert [process.wait(60) for process in processes] == [0, 0, 0]


@pytest.mark.parametrize("at_build", [True, False])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((400, {"error": {"message": "Zelda", "code": "bad_input"}}), "400 (bad_input)"),
        ((503, {}), "503 (Service Unavailable)"),
        ((200, {"data": [{"index": 0, "embedding": [None]}]}), "not one vector"),
    ],
)
def test_ranking_goes_on_by_words_when_the_endpoint_fails(
    shop, embedder, endpoint, fault, cause, at_build
):
    endpoint.fault = fault if at_build else None
    index = Index(shop, embedder=embedder)
    endpoint.fault = fault
    assert index.rank("refund Zelda") == Index(shop).rank("refund Zelda")
    assert cause in index.embedding_error
    assert "Zelda" not in index.embedding_error

    endpoint.texts.clear()
    index.rank("refund")
    assert endpoint.texts == []


def test_embeddings_come_back_by_themselves(shop, embedder, endpoint, monkeypatch):
    monkeypatch.setattr("agentweb.routing.index.RETRY_SECONDS", 0)
    endpoint.fault = (503, {})
    index = Index(shop, embedder=embedder)
    endpoint.fault = None
    deadline = time.monotonic() + 20
    while not index.rank("my money"):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert index.embedding_error == ""


def test_a_folder_serves_as_the_model(shop, local_model, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    expected = Index(shop, embedder=local_model).rank("money back")
    folder = Path(try_to_load_from_cache(local_model.name, "tokenizer.json")).parent
    assert Index(shop, embedder=open_embedder(str(folder), tmp_path)).rank("money back") == expected


def test_a_wrong_folder_is_named(shop, local_model, tmp_path):
    for folder, cause in [(tmp_path / "absent", "no such folder"), (tmp_path, "it has no")]:
        error = Index(shop, embedder=open_embedder(str(folder), tmp_path)).embedding_error
        assert error.startswith(str(folder))
        assert cause in error
