"""llama.cpp on a checkpoint's AR weights, through its C API and with no sampling to slow it."""

import ctypes
import time
from collections.abc import Sequence
from pathlib import Path

import gguf
import llama_cpp
import ml_dtypes
import numpy as np
from safetensors import safe_open

from vevo2.stages.ar import ArRuntime

FILE_TYPES = {
    "q8_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0,
    "q4_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0,
}
_silence = llama_cpp.llama_log_callback(lambda *_: None)
llama_cpp.llama_log_set(_silence, None)
llama_cpp.llama_backend_init()


def write_models(ar: ArRuntime, folder: Path) -> dict[str, Path]:
    config, paths = ar.config, {name: folder / f"{name}.gguf" for name in ("bf16", *FILE_TYPES)}
    writer = gguf.GGUFWriter(paths["bf16"], "qwen2")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_theta)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN2, config.num_hidden_layers)
    with safe_open(ar.source.file(ar.weights_file), "numpy") as file:
        for source in file.keys():  # noqa: SIM118
            name, tensor = names.get_name(source, (".weight", ".bias")), file.get_tensor(source)
            if tensor.ndim == 1:
                writer.add_tensor(name, tensor.astype(np.float32))
            else:
                raw = tensor.astype(ml_dtypes.bfloat16).view(np.uint8)
                writer.add_tensor(name, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    for name, file_type in FILE_TYPES.items():
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype, settings.pure = file_type, True  # the output layer too, which is faster
        source, target = bytes(paths["bf16"]), bytes(paths[name])
        if llama_cpp.llama_model_quantize(source, target, ctypes.byref(settings)):
            raise RuntimeError(f"llama.cpp could not quantize to {name}")
    return paths


class Peer:
    def __init__(self, path: Path, threads: int, gpu: str | None = None) -> None:
        """`gpu` is ggml's name for the one device to use."""
        settings = llama_cpp.llama_model_default_params()
        if gpu:
            by_name = llama_cpp.llama_cpp._lib["ggml_backend_dev_by_name"]
            by_name.restype = ctypes.c_void_p
            self._devices = (ctypes.c_void_p * 2)(by_name(gpu.encode()), None)
            settings.devices, settings.n_gpu_layers = ctypes.addressof(self._devices), 999
        self._model = llama_cpp.llama_model_load_from_file(bytes(path), settings)
        self._threads = threads

    def time(
        self, prompts: Sequence[Sequence[int]], new_tokens: int, flash: bool
    ) -> tuple[float, float]:
        """The seconds of prefill, and of decoding `new_tokens` for every prompt together."""
        length = len(prompts[0])
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = len(prompts) * (length + new_tokens + 256)
        settings.n_batch, settings.n_seq_max = max(length, 512), len(prompts)
        settings.n_threads = settings.n_threads_batch = self._threads
        settings.flash_attn_type = int(flash)
        context = llama_cpp.llama_init_from_model(self._model, settings)
        batch = llama_cpp.llama_batch_init(max(length, len(prompts)), 0, 1)

        def decode(rows: list[tuple[int, int, int, bool]]) -> None:
            batch.n_tokens = len(rows)
            for i, (token, position, sequence, scored) in enumerate(rows):
                batch.token[i], batch.pos[i], batch.logits[i] = token, position, scored
                batch.n_seq_id[i], batch.seq_id[i][0] = 1, sequence
            if llama_cpp.llama_decode(context, batch):
                raise RuntimeError("llama.cpp could not decode")
            llama_cpp.llama_synchronize(context)  # a sampler would wait for the logits

        def prefill() -> None:
            for sequence, prompt in enumerate(prompts):
                decode([(t, i, sequence, i == length - 1) for i, t in enumerate(prompt)])

        if not new_tokens:  # a first pass pays for touching the context's new buffers
            prefill()
            llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        start = time.perf_counter()
        prefill()
        middle = time.perf_counter()
        for step in range(new_tokens):
            decode([(p[step % length], length + step, s, True) for s, p in enumerate(prompts)])
        end = time.perf_counter()
        llama_cpp.llama_batch_free(batch)
        llama_cpp.llama_free(context)
        return middle - start, end - middle
