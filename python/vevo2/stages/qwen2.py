"""The AR model's sizes and tensors."""

from dataclasses import dataclass

from vevo2.checkpoint.config import Config
from vevo2.checkpoint.tensor_table import (
    Entries,
    Entry,
    Shape,
    finer_than_q8_h,
    llama_layer,
    vector,
)
from vevo2.common.arrays import Codes

LONGEST_CONTEXT = 2**20


@dataclass(frozen=True)
class ArConfig:
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    rms_norm_eps: float
    rope_theta: float
    max_position_embeddings: int
    tie_word_embeddings: bool

    @classmethod
    def read(cls, config: Config) -> "ArConfig":
        config.expect(
            model_type="qwen2", hidden_act="silu", use_sliding_window=False, rope_scaling=None
        )
        # transformers 5 moved the base into a section of its own.
        rope = config["rope_parameters"] if "rope_parameters" in config.values else config
        rope.expect(rope_type="default")
        width = config.size("hidden_size")
        heads = config.divisor("num_attention_heads", width)
        head_dim = config.size("head_dim", width // heads)
        if head_dim % 2:
            raise config.refuse("num_attention_heads", "a number that leaves heads of even size")
        return cls(
            vocab_size=config.size("vocab_size"),
            hidden_size=width,
            intermediate_size=config.size("intermediate_size"),
            num_hidden_layers=config.layers("num_hidden_layers"),
            num_attention_heads=heads,
            num_key_value_heads=config.divisor("num_key_value_heads", heads, heads),
            head_dim=head_dim,
            rms_norm_eps=config.number("rms_norm_eps", 1e-6),
            rope_theta=rope.number("rope_theta"),
            max_position_embeddings=config.size("max_position_embeddings", most=LONGEST_CONTEXT),
            tie_word_embeddings=bool(config.values.get("tie_word_embeddings")),
        )


def qwen2_entries(config: ArConfig, speech_ids: Codes) -> Entries:
    width, shape = config.hidden_size, (config.vocab_size, config.hidden_size)
    head: dict[str, Shape] = {"model.embed_tokens.weight": shape}
    yield Entry("embedding.weight", *shape, head, "q8_0")
    if not config.tie_word_embeddings:
        head = {"lm_head.weight": shape}
        yield Entry("head.weight", *shape, head, "q8_0")
    queries = config.num_attention_heads * config.head_dim
    keys = config.num_key_value_heads * config.head_dim
    for i in range(config.num_hidden_layers):
        name, source = f"layers.{i}", f"model.layers.{i}"
        yield vector(f"{name}.attention_norm.weight", f"{source}.input_layernorm.weight", width)
        yield vector(f"{name}.mlp_norm.weight", f"{source}.post_attention_layernorm.weight", width)
        layer = llama_layer(name, source, width, config.intermediate_size, queries, keys, bias=True)
        # Attention has an eighth of the weights, and magnifies their rounding.
        yield from finer_than_q8_h(layer, {"qkv": "q8_0", "out": "q8_0"})
    yield vector("norm.weight", "model.norm.weight", width)
    yield Entry(
        "speech_head.weight",
        len(speech_ids),
        width,
        head,
        "q8_0",
        True,
        lambda w: w[speech_ids],
    )
