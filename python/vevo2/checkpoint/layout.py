"""The published checkpoint's folders."""

from vevo2.audio import units
from vevo2.checkpoint.config import Config, Document

AR = "contentstyle_modeling/posttrained"
CONTENT_STYLE = "tokenizer/contentstyle_fvq16384_12.5hz"
PROSODY = "tokenizer/prosody_fvq512_6.25hz"
FLOW = "acoustic_modeling/fm_emilia101k_singnet7k_repa"
VOCODER = "vocoder"
WHISPER_STATS = f"{FLOW}/whisper_stats.pt"
CONTENT_STYLE_WEIGHTS = f"{CONTENT_STYLE}/model.safetensors"
AR_CONFIG = f"{AR}/config.json"
GENERATION_CONFIG = f"{AR}/generation_config.json"
PROSODY_CONFIG = f"{AR}/amphion_config.json"
TOKENIZER = f"{AR}/tokenizer.json"
FLOW_CONFIG = f"{FLOW}/config.json"
VOCODER_CONFIG = f"{VOCODER}/config.json"
DOCUMENTS = AR_CONFIG, GENERATION_CONFIG, PROSODY_CONFIG, TOKENIZER, FLOW_CONFIG, VOCODER_CONFIG


def amphion_model(document: Document) -> Config:
    """The `model` section of one of Amphion's configs, whose audio features must be ours."""
    config = Config.read(document, json5_syntax=True)
    if "preprocess" in config.values:
        config["preprocess"].expect(
            sample_rate=units.SAMPLE_RATE,
            hop_size=units.HOP,
            n_fft=units.FFT_SIZE,
            num_mels=units.MELS,
            mel_mean=units.MEL_MEAN,
            mel_var=units.MEL_VARIANCE,
        )
    return config["model"]
