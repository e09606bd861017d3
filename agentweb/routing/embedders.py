"""Turns text into vectors, with a local ONNX model or an endpoint."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .cache import VectorCache

if TYPE_CHECKING:
    import numpy as np

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
MOST_TOKENS = 128
BATCH = 64
QUERY_TIMEOUT = 3.0
DOCUMENT_TIMEOUT = 30.0


class Embedder(ABC):
    """A source of vectors. Nothing is loaded or contacted before the first text."""

    def __init__(self, name: str, cache_dir: Path) -> None:
        self.name = name
        self._cache_dir = cache_dir

    @property
    def identity(self) -> str:
        """Changes whenever the same text would get another vector."""
        return self.name

    @property
    def latin_only(self) -> bool:
        """Whether the model would turn other scripts into noise."""
        return False

    @abstractmethod
    def compute(self, texts: Sequence[str], timeout: float) -> Sequence[Any]:
        """One vector for each text."""

    def embed(self, texts: Sequence[str], timeout: float = QUERY_TIMEOUT) -> np.ndarray:
        """Unit vectors, one a row. Nothing is stored."""
        import numpy as np

        vectors = np.array(self.compute(texts, timeout), dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ValueError("the answer is not one vector of numbers for each text")
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)

    def embed_documents(self, texts: Sequence[str]) -> np.ndarray:
        """Like `embed`, through a cache that processes share. It holds digests, never text."""
        import numpy as np

        model = self.identity
        keys = {text: hashlib.sha256(f"{model}\0{text}".encode()).digest() for text in texts}
        with closing(VectorCache(self._cache_dir)) as cache:
            stored = cache.get(keys.values())
            missing = [text for text, key in keys.items() if key not in stored]
            for start in range(0, len(missing), BATCH):
                batch = missing[start : start + BATCH]
                vectors = zip(batch, self.embed(batch, DOCUMENT_TIMEOUT), strict=True)
                computed = {keys[text]: vector.tobytes() for text, vector in vectors}
                cache.put(computed)
                stored |= computed
        return np.array([np.frombuffer(stored[keys[text]], np.float32) for text in texts])


class LocalEmbedder(Embedder):
    """A mean-pooled sentence model in ONNX form, from a folder or the Hugging Face hub."""

    def _file(self, *candidates: str) -> Path:
        if not _has_extra():
            raise ImportError("a local model needs `pip install '.[embeddings]'`")
        folder = Path(self.name).expanduser()
        if folder.is_dir():
            for candidate in candidates:
                if (folder / candidate).is_file():
                    return folder / candidate
        elif self.name.startswith(("/", ".", "~")):
            raise FileNotFoundError("there is no such folder")
        else:
            from huggingface_hub import hf_hub_download, try_to_load_from_cache
            from huggingface_hub.errors import RemoteEntryNotFoundError

            # Once downloaded, the model starts without the network.
            for candidate in candidates:
                if isinstance(cached := try_to_load_from_cache(self.name, candidate), str):
                    return Path(cached)
            for candidate in candidates:
                try:
                    return Path(hf_hub_download(self.name, candidate))
                except RemoteEntryNotFoundError:
                    continue
        raise FileNotFoundError(f"it has no {' or '.join(candidates)}")

    @cached_property
    def _model_file(self) -> Path:
        return self._file(*MODEL_FILES)

    @cached_property
    def identity(self) -> str:
        with self._model_file.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Texts are short: more threads would only spin, and take the server's cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        return onnxruntime.InferenceSession(self._model_file, options, ["CPUExecutionProvider"])

    @cached_property
    def _tokenizer(self) -> Any:
        file = self._file("tokenizer.json")
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(file))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(MOST_TOKENS)
        return tokenizer.compile()

    @cached_property
    def latin_only(self) -> bool:
        # An English vocabulary gives these common characters the one id of the unknown.
        ids = self._tokenizer.encode("退款订单", add_special_tokens=False).ids
        return len(set(ids)) == 1

    def compute(self, texts: Sequence[str], timeout: float) -> Sequence[Any]:
        # One at a time: a quantised model's vectors would depend on the rest of the batch.
        return [self._vector(text) for text in texts]

    def _vector(self, text: str) -> np.ndarray:
        import numpy as np

        encoding = self._tokenizer.encode(text)
        known = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        inputs = {i.name: np.array([known[i.name]], np.int64) for i in self._session.get_inputs()}
        return self._session.run(None, inputs)[0][0].mean(axis=0)


class EndpointEmbedder(Embedder):
    """OpenAI's embeddings API, or a server that speaks it."""

    def __init__(
        self, name: str, cache_dir: Path, base_url: str | None, api_key: str | None
    ) -> None:
        super().__init__(name, cache_dir)
        self._base_url = base_url or None
        # Left to itself, the SDK would send OPENAI_API_KEY to this other server.
        self._api_key = api_key or ("none" if base_url else None)

    @cached_property
    def _client(self) -> Any:
        from openai import OpenAI

        return OpenAI(base_url=self._base_url, api_key=self._api_key, max_retries=0)

    @property
    def identity(self) -> str:
        return f"{self._client.base_url} {self.name}"

    def compute(self, texts: Sequence[str], timeout: float) -> Sequence[Any]:
        from openai import APIStatusError

        model = self.name.removeprefix("openai:")
        try:
            answer = self._client.embeddings.create(model=model, input=list(texts), timeout=timeout)
        except APIStatusError as error:
            # The body may quote the input, which is a user's text.
            cause = error.code or error.response.reason_phrase
            raise ConnectionError(f"the endpoint answered {error.status_code} ({cause})") from None
        return [item.embedding for item in sorted(answer.data, key=lambda item: item.index)]


def _has_extra() -> bool:
    return all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))


def open_embedder(
    setting: str, cache_dir: Path, *, base_url: str | None = None, api_key: str | None = None
) -> Embedder | None:
    """The embedder that AGENTWEB_EMBEDDINGS names. Its faults show in `Index.embedding_error`."""
    setting = setting.strip()
    if setting.lower() == "off" or not (setting or _has_extra()):
        return None
    if setting.startswith("openai:"):
        return EndpointEmbedder(setting, cache_dir, base_url, api_key)
    return LocalEmbedder(setting or DEFAULT_MODEL, cache_dir)
