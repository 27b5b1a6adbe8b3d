"""An ONNX model that runs in this process, from a folder or from Hugging Face."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Otherwise ONNX Runtime reports to Microsoft. It reads this on import.

import huggingface_hub
import numpy as np
import onnxruntime
import tokenizers
from huggingface_hub import errors
from numpy.typing import NDArray

from service.errors import Unavailable

MOST_TOKENS = 256
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"


class LocalModel:
    def __init__(self, name: str) -> None:
        tokenizer_file, weights = _find(name, [_TOKENIZER]), _find(name, _WEIGHTS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        tokenizers.set_max_threads(1)
        try:
            tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file)
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            self._inputs = [one.name for one in self._session.get_inputs()]
            self._embed("A model with other inputs fails here.")
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise Unavailable(
                f"The model {name} cannot be loaded ({type(error).__name__}). Check its files in {weights.parent}."
            ) from error

    def __call__(self, texts: Sequence[str], seconds: float) -> NDArray[np.float32]:
        # One at a time: a quantized model scales a batch as a whole, so each vector would depend on the other texts.
        return np.stack([self._embed(text) for text in texts])

    def _embed(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        outputs = self._session.run(None, {name: given[name] for name in self._inputs})
        # A model that pools its tokens' vectors gives the result as an output with one axis less.
        pooled: NDArray[np.float32] = next((one[0] for one in outputs if one.ndim == 2), outputs[0][0].mean(axis=0))
        return pooled


def _find(name: str, files: Sequence[str]) -> Path:
    """Return the first of the files that the model has. The network is asked only if none has been downloaded."""
    folder = Path(name).expanduser()
    if folder.is_dir() or name.startswith(("/", ".", "~")):
        found = (folder / file for file in files if (folder / file).is_file())
    else:
        found = (path for cached in (True, False) for file in files if (path := _download(name, file, cached=cached)))
    if path := next(found, None):
        return path
    raise Unavailable(
        f"The model {name} has no {' or '.join(files)}. Set BACKSCROLL_EMBEDDING_MODEL to a model in ONNX form."
    )


def _download(name: str, file: str, *, cached: bool) -> Path | None:
    try:
        with suppress(errors.LocalEntryNotFoundError if cached else errors.RemoteEntryNotFoundError):
            return Path(huggingface_hub.hf_hub_download(name, file, local_files_only=cached))
    except Exception as error:
        raise Unavailable(
            f"The model {name} could not be downloaded from Hugging Face ({type(error).__name__}). Check its name, the "
            "network and that HF_HOME is writable, or set BACKSCROLL_EMBEDDING_MODEL to a folder that holds it."
        ) from error
    return None
