"""A transcript in cues that are short enough to read, or to sing in one pass."""

from collections.abc import Sequence

from vevo2.text.transcript import Transcript, Word, text_of

LONGEST_CUE, MOST_CHARACTERS = 7.0, 84  # seconds; two lines of a subtitle
LONGEST_PAUSE = 0.9  # seconds within a cue


def _split(words: Sequence[Word]) -> list[Sequence[Word]]:
    fits = words[-1].end - words[0].start <= LONGEST_CUE and len(text_of(words)) <= MOST_CHARACTERS
    if fits or len(words) == 1:
        return [words]

    def cost(at: int) -> float:
        """The middle is best, but a comma in the middle half is better."""
        return abs(at / len(words) - 0.5) + 0.25 * words[at - 1].text[-1].isalnum()

    at = min(range(1, len(words)), key=cost)
    return _split(words[:at]) + _split(words[at:])


def cues(transcript: Transcript, shortest: float = 0) -> list[Sequence[Word]]:
    """A sentence each, or the pieces of a long one. One under `shortest` joins its neighbour."""
    words, pieces, first = transcript.words, [], 0
    for last, word in enumerate(words, 1):
        if word.ends_sentence or last == len(words) or words[last].start - word.end > LONGEST_PAUSE:
            pieces += _split(words[first:last])
            first = last
    found: list[Sequence[Word]] = []
    for piece in pieces:
        is_near = found and piece[0].start - found[-1][-1].end <= LONGEST_PAUSE
        if is_near and min(cue[-1].end - cue[0].start for cue in (found[-1], piece)) < shortest:
            piece = (*found.pop(), *piece)
        found.append(piece)
    return found
