"""The Qwen2 model that turns a prompt into content-style codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from vevo2 import _engine
from vevo2.arrays import Codes, Floats, checked_codes
from vevo2.checkpoint import layout
from vevo2.checkpoint.config import Config
from vevo2.checkpoint.table import Entries, Entry, Shape, llama_layer, vector
from vevo2.errors import CheckpointError, GenerationError, InputError
from vevo2.job import Job
from vevo2.lazy import lazy
from vevo2.options import GenerationOptions
from vevo2.stages.base import Stage
from vevo2.text.prompt import PromptParts, build_prompt
from vevo2.text.tokenizer import TextTokenizer

DEFAULT_CAP = 500  # new tokens: 40 s, which is longer than anything that the model learnt on
TOKENIZER_FILE = f"{layout.AR}/tokenizer.json"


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
            max_position_embeddings=config.size("max_position_embeddings"),
            tie_word_embeddings=bool(config.values.get("tie_word_embeddings")),
        )


@dataclass(frozen=True)
class Request:
    prompt: list[int]
    seed: int
    cap: int | None  # None: the default


class ArRuntime(Stage):
    name = "ar"
    weights_file = f"{layout.AR}/model.safetensors"
    precise = True  # decoding waits for memory, so this costs little
    last_prompt_tokens = 0  # the length of the latest prompt

    @lazy
    def config(self) -> ArConfig:
        return ArConfig.read(Config.read(self.source.file(f"{layout.AR}/config.json")))

    @lazy
    def repetition_penalty(self) -> float:
        config = Config.read(self.source.file(f"{layout.AR}/generation_config.json"))
        return config.number("repetition_penalty", 1.0)

    @lazy
    def tokenizer(self) -> TextTokenizer:
        path = self.source.file(TOKENIZER_FILE)
        tokenizer = TextTokenizer(path)
        highest = max(tokenizer.speech_ids.max(), tokenizer.prosody_ids.max())
        if highest >= self.config.vocab_size:
            raise CheckpointError(
                f"{path} has token id {highest}, but vocab_size is {self.config.vocab_size}"
            )
        return tokenizer

    @property
    def eos_token_id(self) -> int:
        return self.tokenizer.control("im_end")

    @property
    def pad_token_id(self) -> int:
        return self.tokenizer.control("endoftext")

    def files(self) -> list[Path]:
        return [*super().files(), self.source.file(TOKENIZER_FILE)]

    def entries(self) -> Entries:
        config, speech_ids = self.config, self.tokenizer.speech_ids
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
            yield vector(
                f"{name}.mlp_norm.weight", f"{source}.post_attention_layernorm.weight", width
            )
            yield from llama_layer(
                name, source, width, config.intermediate_size, queries, keys, bias=True
            )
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

    @lazy
    def generator(self) -> _engine.Generator:
        config = self.config
        sizes = _engine.Qwen2Config(
            layers=config.num_hidden_layers,
            heads=config.num_attention_heads,
            kv_heads=config.num_key_value_heads,
            head_size=config.head_dim,
            epsilon=config.rms_norm_eps,
            rope_base=config.rope_theta,
            context=config.max_position_embeddings,
        )
        return _engine.Generator(self.weights, sizes, self.tokenizer.speech_ids)

    def prompt_ids(self, parts: PromptParts) -> list[int]:
        if not isinstance(parts, PromptParts):
            raise InputError(f"a prompt must be vevo2.PromptParts, not {type(parts).__name__}")
        return build_prompt(self.tokenizer, parts)

    def logits(self, token_ids: ArrayLike) -> Floats:
        """The whole vocabulary's logits, one row for each position."""
        ids = checked_codes(token_ids, self.config.vocab_size, "token ids")
        context = self.config.max_position_embeddings
        if not 0 < len(ids) <= context:
            raise InputError(f"logits takes 1 to {context} token ids, not {len(ids)}")
        return self.generator.logits(ids)

    def generate_content_style(
        self, prompt_parts: PromptParts, options: GenerationOptions | None = None
    ) -> Codes:
        """One pass over one prompt, exactly as given: nothing is split or tried again."""
        job = Job(options)
        cap = job.options.max_new_tokens
        (result,) = self.run([Request(self.prompt_ids(prompt_parts), job.seed_for(), cap)], job)
        if cap is None and not result.ended:
            raise GenerationError(
                f"the model had not finished after {len(result.codes)} tokens: "
                "shorten the text, or set max_new_tokens"
            )
        return result.codes

    def run(self, requests: Sequence[Request], job: Job) -> list[_engine.Generation]:
        """Decodes the requests together."""
        checked = [self._for_engine(request, job.options) for request in requests]
        self.load(job)
        job.tell("ar", 0)
        outcome = self.generator.generate(checked, lambda done: job.tell("ar", done))
        results = outcome.sequences
        self.last_prompt_tokens = len(requests[-1].prompt)
        job.report.add_time("ar_prefill", outcome.prefill_seconds)
        job.report.add_time("ar_decode", outcome.decode_seconds)
        job.report.prompt_tokens += outcome.prefilled_tokens
        job.report.new_tokens += sum(len(result.codes) for result in results)
        return results

    def _for_engine(
        self, request: Request, options: GenerationOptions
    ) -> _engine.GenerationRequest:
        context = self.config.max_position_embeddings
        room = context - len(request.prompt)
        # A cap that the context cannot honour would end the speech early without a word.
        if room < (needed := request.cap or max(options.min_new_tokens, 1)):
            raise InputError(
                f"a prompt of {len(request.prompt)} tokens and {needed} new tokens do not fit "
                f"the model's context of {context}"
            )
        sampling = _engine.SamplerOptions(
            seed=request.seed,
            repetition_penalty=options.repetition_penalty or self.repetition_penalty,
            min_new_tokens=options.min_new_tokens,
            temperature=options.temperature,
            top_k=options.top_k,
            top_p=options.top_p,
        )
        cap = request.cap or min(room, max(DEFAULT_CAP, 2 * options.min_new_tokens))
        return _engine.GenerationRequest(request.prompt, sampling, cap)
