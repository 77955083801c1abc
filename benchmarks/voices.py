"""What the denoiser must keep, and what it must not: python -m benchmarks.voices"""

import numpy as np
import scipy.ndimage
import scipy.signal
import soundfile
import soxr

import kervox
from benchmarks.cases import field_noises, hum, readers
from benchmarks.common import SR, data, heading, row, training_audio
from kervox.dsp.mixing import add_noise, coloured_noise

MODELS = ("default", "large")
WIDE_SR = 48000


def read(path, sr=SR):
    samples, own_sr = soundfile.read(path, always_2d=True)
    return soxr.resample(samples[:, 0], own_sr, sr)


def held(vowel, seconds):
    """Lengthen a vowel by playing its middle backward and forward."""
    middle = vowel[len(vowel) // 4 : -len(vowel) // 4]
    return np.resize(np.concatenate([middle, middle[::-1]]), seconds * SR)


def whispered(speech, rng):
    """Excite each frame's linear predictor with noise, which is not how training makes whispers."""
    import librosa

    emphasised, window = np.diff(speech, prepend=0), np.hanning(400)
    whisper = np.zeros(len(speech))
    for start in range(0, len(speech) - 400, 200):
        frame = emphasised[start : start + 400] * window + 1e-7 * rng.standard_normal(400)
        hiss = scipy.signal.lfilter([1], librosa.lpc(frame, order=16), rng.standard_normal(400))
        whisper[start : start + 400] += hiss * window * frame.std() / hiss.std()
    return whisper


def voices(rng):
    """The singer is kept out of training. Speech played 1.4 times as fast stands in for a child."""
    paths = sorted(training_audio("train/vowels/vocobox").rglob("*.wav"))
    vowels, speech = [x for x in map(read, paths) if len(x) > SR][::2], readers()[:8]
    return {
        "A singer's vowels": vowels,
        "The same, held for 10 s": [held(vowel, 10) for vowel in vowels[::3]],
        "The same, as a melody": [np.concatenate(vowels[start::8]) for start in range(4)],
        "`awkward/held-vowel.flac`": [read(data("awkward/held-vowel.flac"))],
        "Whispers, by a formula": [whispered(each, rng) for each in speech],
        "High, fast voices": [soxr.resample(each, 1.4 * SR, SR) for each in speech],
    }


def loss_db(voice, noise, model):
    """Return how much of the voice itself goes, alone or in noise at 15 dB."""
    heard = voice if noise is None else add_noise(voice, np.resize(noise, len(voice)), 15)
    voice = voice - voice.mean()
    kept = kervox.enhance_array(heard, SR, model=model) @ voice / (voice @ voice)
    return -20 * np.log10(max(kept, 1e-6))


def kept_voices(rng):
    heading("Voice", *(f"`{model}`: mean loss, and worst" for model in MODELS))
    noises = list(field_noises().values())
    for label, clips in voices(rng).items():
        pairs = [(x, noise) for n, x in enumerate(clips) for noise in (None, noises[n % 8])]
        losses = ([loss_db(*pair, model) for pair in pairs] for model in MODELS)
        row(label, *(f"{np.mean(each):.1f} dB, {max(each):.1f} dB" for each in losses))


def removed_machines(rng):
    heading("Alone", *(f"`{model}` lowers it by" for model in MODELS))
    sounds = {"Mains hum, 50 Hz": hum(50, rng), "Mains hum, 60 Hz": hum(60, rng)}
    sounds |= {f"`{path.stem}`": read(path) for path in sorted(data("noise/dev48").glob("*.ogg"))}
    for label, sound in sounds.items():
        left = (kervox.enhance_array(sound, SR, model=model).var() for model in MODELS)
        row(label, *(f"{10 * np.log10(sound.var() / each):.0f} dB" for each in left))


def step_at_8_khz(rng):
    """Compare what is left of the noise in pauses, from 7 to 8 kHz and from 8 to 9 kHz."""
    speech = [read(path, WIDE_SR) for path in sorted(data("speech/dev48").glob("*.mp3"))[:6]]
    pause = np.zeros(2 * WIDE_SR)
    clean = np.concatenate([part for each in speech for part in (each / each.std(), pause)])
    is_pause = scipy.ndimage.minimum_filter1d(clean == 0, WIDE_SR // 2)
    heading("Step at 8 kHz in", *(f"`{model}`" for model in MODELS))
    for label, slope in (("White noise", 0), ("Pink noise", 1)):
        noisy, steps = add_noise(clean, coloured_noise(len(clean), slope, rng), 10), []
        for model in MODELS:
            left = kervox.enhance_array(noisy, WIDE_SR, model=model)
            (hz, before), (_, after) = (
                scipy.signal.welch(each[is_pause], WIDE_SR) for each in (noisy, left)
            )
            below, above = ((after / before)[abs(hz - mid) < 500].mean() for mid in (7500, 8500))
            steps.append(f"{10 * np.log10(above / below):.1f} dB")
        row(label, *steps)


def main():
    rng = np.random.default_rng(0)
    kept_voices(rng)
    removed_machines(rng)
    step_at_8_khz(rng)


if __name__ == "__main__":
    main()
