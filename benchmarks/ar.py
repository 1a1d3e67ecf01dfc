"""The AR model beside llama.cpp: prefill, decode, long context, batches, memory and start-up."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import vevo2
from llama_peer import Peer, write_models
from measuring import Limits, Targets, medians, parser_for, run_cli, seconds_of
from vevo2.runtime.job import Job
from vevo2.stages.ar import ArRequest, ArRuntime

PEER_STORAGE = {"q8_h": "q8_0", "q4_0": "q4_0"}  # its type with as many bits as ours
RESIDENT = """
import sys, psutil, vevo2
model = vevo2.load(sys.argv[1], device="cpu")
model.generate_content_style("Hello.", options=vevo2.GenerationOptions(max_new_tokens=20))
print(psutil.Process().memory_info().rss / 1e9)
"""


@dataclass(frozen=True)
class Case:
    name: str
    storage: str
    prompt_tokens: int
    new_tokens: int  # 0 times the prefill
    target: float
    sequences: int = 1


CASES = (
    Case("decode after 256, q8_h", "q8_h", 256, 125, 2),
    Case("decode after 256, q4_0", "q4_0", 256, 125, 2),
    Case("prefill of 256, q8_h", "q8_h", 256, 0, 3),
    Case("decode after 2,000, q8_h", "q8_h", 2000, 125, 1.8),
    Case("decode of 8 sequences, q8_h", "q8_h", 256, 125, 4, sequences=8),
)


def prompt_of(ar: ArRuntime, tokens: int, seed: int) -> vevo2.PromptParts:
    """Style codes fill it to the length asked for."""
    bare = len(ar.prompt_ids(vevo2.PromptParts("Say this.", "I said that.", [0]))) - 1
    codes = np.random.default_rng(seed).choice(len(ar.tokenizer.content_style_ids), tokens - bare)
    return vevo2.PromptParts("Say this.", "I said that.", codes)


def our_rate(ar: ArRuntime, prompts: list[vevo2.PromptParts], case: Case) -> float:
    """Wall time through Python, with sampling. Decoding is a whole request less a prefill."""

    def request(tokens: int) -> float:
        options = vevo2.GenerationOptions(min_new_tokens=tokens, max_new_tokens=tokens)
        if len(prompts) == 1:
            return seconds_of(lambda: ar.generate_content_style(prompts[0], options))
        batch = [ArRequest(ar.prompt_ids(prompt), i, tokens) for i, prompt in enumerate(prompts)]
        return seconds_of(lambda: ar.run(batch, Job(options)))

    request(1)
    if not case.new_tokens:
        return case.prompt_tokens / request(1)
    return case.sequences * case.new_tokens / (request(1 + case.new_tokens) - request(1))


def peer_rate(peer: Peer, prompts: list[list[int]], case: Case, flash: bool) -> float:
    prefill, decode = peer.time(prompts, case.new_tokens, flash)
    if not case.new_tokens:
        return case.prompt_tokens / prefill
    return case.sequences * case.new_tokens / decode


def main() -> None:
    arguments = parser_for(__doc__, runs=5).parse_args()
    targets, limits, threads = Targets(), Limits(arguments.threads), arguments.threads
    ours = {
        storage: vevo2.load(arguments.checkpoint, storage=storage, threads=threads).ar
        for storage in PEER_STORAGE
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = write_models(ours["q8_h"], Path(folder))
        peers = {storage: Peer(path, threads) for storage, path in paths.items()}
        for case in CASES:
            ar = ours[case.storage]
            if case.prompt_tokens + case.new_tokens >= ar.config.max_position_embeddings:
                print(f"{case.name}: past this checkpoint's context")
                continue
            prompts = [prompt_of(ar, case.prompt_tokens, seed) for seed in range(case.sequences)]
            ids = [ar.prompt_ids(prompt) for prompt in prompts]
            settings = {
                f"llama.cpp {storage}, flash attention {'on' if flash else 'off'}": partial(
                    peer_rate, peers[storage], ids, case, flash
                )
                for storage in ([PEER_STORAGE[case.storage]] if case.new_tokens else peers)
                for flash in (False, True)
            }
            rivals = {"vevo2": partial(our_rate, ar, prompts, case), **settings}
            rates = medians(rivals | {"read GB/s": partial(limits.measure, "read")}, arguments.runs)
            print(f"{case.name}, tokens/s:", {name: round(r, 1) for name, r in rates.items()})
            best = max(rates[name] for name in settings)
            targets.at_least(f"{case.name}, times llama.cpp", rates["vevo2"] / best, case.target)

    resident = subprocess.check_output([sys.executable, "-c", RESIDENT, arguments.checkpoint])
    targets.at_most("AR alone, resident GB", float(resident), 1.0)
    first_token = ["tokens", "Hello.", "--max-new-tokens", 1, "--model", arguments.checkpoint]
    start_up = medians({"": lambda: run_cli(first_token)[1]}, arguments.runs)[""]
    targets.at_most("a new process that gives one token, s", start_up, 1.5)
    targets.finish()


if __name__ == "__main__":
    main()
