"""The rates and sizes that Vevo2 was trained with."""

SAMPLE_RATE = 24_000
HOP = 480  # samples in a frame
FRAME_RATE = SAMPLE_RATE // HOP
FRAMES_PER_CODE = 4
CODE_RATE = FRAME_RATE / FRAMES_PER_CODE
FFT_SIZE = 1920
MELS = 128
MEL_MEAN = -4.92
MEL_VARIANCE = 8.14
CHROMA_BINS = 24
WINDOW_SECONDS = 30  # what Whisper hears at once, and the longest clips that the models learnt on
