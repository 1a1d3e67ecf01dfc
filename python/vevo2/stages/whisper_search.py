"""Chooses Whisper's tokens, as a sampler stage of the token loop."""

import re

import numpy as np

from vevo2.checkpoint.config import Config
from vevo2.common.arrays import Codes, Floats
from vevo2.errors import FieldError

PROMPT_TOKENS = 4  # the start, the language, the task, and "no timestamps"
NO_SPEECH = 0.6  # the probability above which Whisper's authors suspect that there is none
CLEAR_LANGUAGE = 0.8  # a probability among the languages
LONGEST_CYCLE, LOOP_REPEATS, LOOP_TOKENS = 40, 4, 24


class SpecialTokens:
    """The token loop has its end tokens last, so a choice is a place in `choices`."""

    def __init__(self, config: Config, vocabulary: int) -> None:
        def token(section: Config, key: str) -> int:
            return section.size(key, most=vocabulary - 1)

        self.start, end = token(config, "decoder_start_token_id"), token(config, "eos_token_id")
        plain = token(config, "no_timestamps_token_id")  # only timestamps come after it
        ends = [end, plain - 1]  # the second says that there is no speech
        self.choices: Codes = np.append(np.setdiff1d(range(plain + 1), ends), ends).astype(np.int32)
        self.end, self.no_speech = len(self.choices) - 2, len(self.choices) - 1
        self.text_tokens = end  # their choices are their ids

        places = dict(zip(self.choices.tolist(), range(len(self.choices)), strict=True))

        def place(section: Config, key: str) -> int:
            if (found := places.get(token(section, key))) is None:
                raise section.refuse(key, "a token before the timestamps")
            return found

        def listed(key: str) -> Codes:
            if not isinstance(ids := config.values.get(key), list):
                raise config.refuse(key, "a list of tokens")
            return np.array(
                [places[i] for i in ids if isinstance(i, int) and i in places], np.int32
            )

        by_name = config["lang_to_id"]
        self.languages = {name.strip("<|>"): place(by_name, name) for name in by_name.values}
        if not self.languages:
            raise config.refuse("lang_to_id", "the languages' tokens")
        self.prompt_end = place(config["task_to_id"], "transcribe"), places[plain]
        self.never = np.r_[listed("suppress_tokens"), end : self.end, self.no_speech]
        self.never_first = listed("begin_suppress_tokens")


class Language:
    """The one that was named. Otherwise a window's own or, if that is unclear, the last one's."""

    def __init__(self, special: SpecialTokens, name: str | None) -> None:
        self._choices = special.languages
        self.named = None if name is None else re.split("[-_]", str(name).strip().lower())[0]
        if self.named is not None and self.named not in self._choices:
            known = ", ".join(sorted(self._choices))
            raise FieldError(
                "language", f"there is no language {name!r:.40}; Whisper knows {known}"
            )
        self.corrections: dict[str, str] = {}  # where another gave likelier words
        self._last_clear: str | None = None

    def choose(self, logits: Floats, is_speech: bool) -> tuple[str, str]:
        """The language to decode in, and the likeliest other one."""
        scores = logits[list(self._choices.values())]
        ranked = [list(self._choices)[i] for i in np.argsort(-scores)[:2]]
        if is_speech and _probability(scores, int(scores.argmax())) >= CLEAR_LANGUAGE:
            self._last_clear = ranked[0]
        best = self._last_clear or ranked[0]
        best = self.named or self.corrections.get(best, best)
        return best, next((code for code in ranked if code != best), best)


def _probability(logits: Floats, choice: int) -> float:
    shares = np.exp(logits - logits.max())
    return float(shares[choice] / shares.sum())


def loop_length(tokens: list[int]) -> int:
    """How many of the last tokens only repeat those before them, if that has become a loop."""
    for cycle in range(1, LONGEST_CYCLE + 1):
        length = max(LOOP_TOKENS, LOOP_REPEATS * cycle)
        if len(tokens) >= length and tokens[cycle - length :] == tokens[-length:-cycle]:
            return length - cycle
    return 0


class GreedySearch:
    """It chooses the prompt's tokens too, so that one sequence also detects the language."""

    def __init__(self, special: SpecialTokens, language: Language) -> None:
        self._special, self._languages = special, language
        self._steps = 0
        self.language = self.runner_up = ""
        self.no_speech = 0.0  # a probability
        self.tokens: list[int] = []
        self.probabilities: list[float] = []
        self.has_ended = False  # by itself: not in a loop, nor at the end of the context

    @property
    def confidence(self) -> float:
        """The mean log probability of each token's first use, since a repeat is always likely."""
        _, firsts = np.unique(self.tokens, return_index=True)
        return float(np.log(self.probabilities)[firsts].mean()) if self.tokens else -np.inf

    def _next(self, logits: Floats) -> int:
        special = self._special
        if self._steps == 0:
            self.no_speech = _probability(logits, special.no_speech)
            is_speech = self.no_speech < NO_SPEECH
            self.language, self.runner_up = self._languages.choose(logits, is_speech)
            return special.languages[self.language]
        if self._steps < PROMPT_TOKENS - 1:
            return special.prompt_end[self._steps - 1]
        if loop_length(self.tokens):
            return special.end
        logits[special.never] = -np.inf
        if not self.tokens:
            logits[special.never_first] = -np.inf
        choice = int(logits.argmax())
        self.has_ended = choice == special.end
        if not self.has_ended:
            self.tokens.append(choice)
            self.probabilities.append(_probability(logits, choice))
        return choice

    def choose(self, _choices: Codes, logits: Floats) -> Floats:
        choice = self._next(logits)
        self._steps += 1
        logits[:], logits[choice] = -np.inf, 0
        return logits
