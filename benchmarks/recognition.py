"""Word error rates before and after denoising: python -m benchmarks.recognition"""

import re
from functools import cache

import numpy as np
import soundfile
import torch
import transformers
from rapidfuzz.distance import Levenshtein

import kervox
from benchmarks.cases import field_noises, write_pairs
from benchmarks.common import SCRATCH, SR, heading, row, training_audio

CLIPS, SNRS = 48, (0, 5, 10)
SETTINGS = {
    "Default": {},
    "`--max-attenuation 12`": {"max_attenuation": 12},
}


@cache
def _loaded(kind, name):
    return transformers.AutoProcessor.from_pretrained(name), kind.from_pretrained(name)


def whisper(clips):
    processor, model = _loaded(transformers.WhisperForConditionalGeneration, "openai/whisper-tiny")
    # The limit keeps one repeating transcript from outweighing all the others.
    limits = [10 + 5 * len(samples) // SR for samples in clips]
    inputs = processor(clips, sampling_rate=SR, return_tensors="pt")
    tokens = model.generate(**inputs, language="en", max_new_tokens=max(limits))
    kept = [own[:limit] for own, limit in zip(tokens, limits, strict=True)]
    return processor.batch_decode(kept, skip_special_tokens=True)


def wav2vec2(clips):
    processor, model = _loaded(transformers.Wav2Vec2ForCTC, "facebook/wav2vec2-base-960h")
    for samples in clips:
        with torch.autocast("cpu", torch.bfloat16):
            logits = model(**processor(samples, sampling_rate=SR, return_tensors="pt")).logits
        yield from processor.batch_decode(logits.argmax(-1))


def words(text):
    return re.sub(r"[^a-z' ]", " ", text.lower()).split()


@torch.inference_mode()
def error_rate(recognise, folder, texts):
    heard = recognise([soundfile.read(path)[0] for path in sorted(folder.glob("*.wav"))])
    errors = sum(map(Levenshtein.distance, map(words, texts), map(words, heard)))
    return f"{100 * errors / sum(len(words(text)) for text in texts):.1f}"


def main():
    transformers.logging.set_verbosity_error()
    rows = list(kervox.Corpus.read(training_audio("transcribed")).keep("duration > 2"))
    rows = [rows[number] for number in np.linspace(0, len(rows) - 1, CLIPS, dtype=int)]
    voices, texts = [soundfile.read(r["path"])[0] for r in rows], [r["text"] for r in rows]
    noises = list(field_noises().values())
    case = write_pairs(SCRATCH / "words", voices, noises, SNRS, np.random.default_rng(0))
    print(f"{CLIPS} clips, {sum(len(words(text)) for text in texts):,} words")

    heading("Audio", "whisper-tiny", "wav2vec2-base-960h")
    for label, settings in {"Noisy input": None, **SETTINGS}.items():
        folder = case / ("noisy" if settings is None else label)
        if settings is not None:
            kervox.enhance(case / "noisy", folder, workers=1, **settings)
        row(label, *(error_rate(each, folder, texts) for each in (whisper, wav2vec2)))


if __name__ == "__main__":
    main()
