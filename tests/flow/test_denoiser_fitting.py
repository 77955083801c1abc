import numpy as np
import pytest
from click.testing import CliRunner

import kervox
from kervox.cli import main
from kervox.denoisers.learned import model_file
from kervox.denoisers.learned.architectures import GAINS
from kervox.dsp.mixing import add_noise
from kervox.measures.ratios import snr
from kervox.operations import network_fitting as fitting
from tests.builders import SR, noisy, read, speech, voices, wideband_speech, write

BRIEF = 0.04


def siren(seconds, sr=SR, start=0):
    """A harmonic glide, which the shipped model takes for a voice."""
    time = start + np.arange(seconds * sr) / sr
    phase = 2 * np.pi * np.cumsum(260 + 60 * np.sin(9 * time)) / sr
    swell = 1.1 + np.sin(19 * time)
    return 0.05 * swell * sum(np.sin(order * phase) / order for order in range(1, 12))


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    return voices(root / "speech", range(5, 9)), write(root / "siren.mp3", siren(20, 44100), 44100)


def test_it_learns_the_users_noise(sources, client, tmp_path):
    result = kervox.fit_denoiser(*sources, tmp_path / "model", hours=0.5, client=client)
    assert result.loss_after < result.loss_before
    assert list(tmp_path.iterdir()) == [tmp_path / "model"]
    mixture = add_noise(speech(6), siren(6, start=100), 0)
    shipped, own = (kervox.enhance_array(mixture, SR, model=m) for m in (None, tmp_path / "model"))
    assert snr(speech(6), own) > snr(speech(6), shipped) + 2


def test_the_workers_and_an_interruption_do_not_change_the_model(
    sources, client, threaded_client, tmp_path, monkeypatch
):
    options = {"hours": 0.12, "from_scratch": True}
    whole = kervox.fit_denoiser(*sources, tmp_path / "whole", client=client, **options)
    assert whole.loss_after < whole.loss_before

    descend, steps = fitting.descend, []

    def interrupted_once(model, memory, gradient, step, rate):
        steps.append(step)
        if steps == [0, 1, 2]:
            raise KeyboardInterrupt
        descend(model, memory, gradient, step, rate)

    monkeypatch.setattr(fitting, "descend", interrupted_once)
    monkeypatch.setattr(fitting, "_STEPS_PER_CHECKPOINT", 2)
    with pytest.raises(KeyboardInterrupt):
        kervox.fit_denoiser(*sources, tmp_path / "resumed", client=threaded_client, **options)
    assert not (tmp_path / "resumed").exists()
    kervox.fit_denoiser(*sources, tmp_path / "resumed", client=threaded_client, **options)
    assert steps[:4] == [0, 1, 2, 2]
    assert len({model_file.load(tmp_path / name).digest for name in ("whole", "resumed")}) == 1


def test_a_new_model_under_the_same_name_is_applied_anew(sources, client, tmp_path):
    write(tmp_path / "in/one.wav", noisy())
    for seed in (0, 1):
        options = {"hours": BRIEF, "seed": seed, "overwrite": True, "client": client}
        kervox.fit_denoiser(*sources, tmp_path / "model", **options)
        runs = [
            kervox.enhance(tmp_path / "in", tmp_path / "out", model=tmp_path / "model").done
            for _ in range(2)
        ]
        assert runs == [1, 0]


def test_the_command_lists_bad_files_and_fits_on_the_rest(sources, tmp_path, caplog):
    caplog.set_level("WARNING")
    noise = tmp_path / "noise"
    write(noise / "good.wav", np.stack([siren(2), siren(2)]))
    write(noise / "silent.wav", np.zeros(SR))
    write(noise / "brief.wav", siren(1)[:100])
    (noise / "broken.wav").write_text("not audio")
    kervox.ingest(sources[0], tmp_path / "speech.zarr")
    paths = map(str, (tmp_path / "speech.zarr", noise, tmp_path / "model"))
    result = CliRunner().invoke(main, ["fit-denoiser", *paths, "--hours", str(BRIEF), "--quiet"])
    assert (result.exit_code, "the loss went from" in result.stdout) == (1, True)
    for text in ("silent.wav: it is silent", "brief.wav: it is shorter", "broken.wav: "):
        assert f"{noise}/{text}" in caplog.text
    assert snr(speech(), kervox.enhance_array(noisy(), SR, model=tmp_path / "model")) > 10


def test_nothing_is_replaced_unasked(sources, tmp_path):
    (tmp_path / "model").write_bytes(model_file.SHIPPED["default"].read_bytes())
    with pytest.raises(kervox.UsageError, match="pass --overwrite"):
        kervox.fit_denoiser(*sources, tmp_path / "model")
    with pytest.raises(kervox.UsageError, match="not a Kervox denoiser"):
        kervox.fit_denoiser(*sources, sources[1], overwrite=True)


def test_noise_that_cannot_be_used_is_an_error(sources, client, tmp_path):
    silence = write(tmp_path / "silence.wav", np.zeros(SR))
    with pytest.raises(kervox.KervoxError, match=r"silence\.wav: none of its recordings"):
        kervox.fit_denoiser(sources[0], silence, tmp_path / "model", client=client)


def test_it_learns_the_treble_from_wideband_recordings_alone(sources, client, tmp_path):
    sr, shipped = 48000, model_file.load(model_file.SHIPPED["default"]).model
    time = np.arange(4 * sr) / sr
    chirps = 0.05 * np.sin(2 * np.pi * 10500 * time + 900 * np.sin(20 * time))
    wide = write(tmp_path / "wide.wav", wideband_speech(20, sr), sr)
    noise = write(tmp_path / "chirps.wav", chirps * (np.sin(13 * time) > 0), sr)
    for name, voice, hours in (("narrow", sources[0], BRIEF), ("own", wide, 0.3)):
        kervox.fit_denoiser(voice, noise, tmp_path / name, hours=hours, client=client)
        treble = model_file.load(tmp_path / name).model.treble
        is_kept = np.array_equal(treble.weights["output"], shipped.treble.weights["output"])
        assert is_kept == (name == "narrow")
    clean = wideband_speech(4, sr)
    mixture = add_noise(clean, read(noise), 0)
    before, own = (kervox.enhance_array(mixture, sr, model=m) for m in (None, tmp_path / "own"))
    assert snr(clean, own) > snr(clean, before)


@pytest.mark.parametrize("from_scratch", [False, True])
def test_the_large_model_is_fitted_with_vowels_and_rooms(sources, client, tmp_path, from_scratch):
    room = write(tmp_path / "room.wav", siren(1)[:800] * np.logspace(0, -3, 800))
    options = {"start": "large", "from_scratch": from_scratch, "vowels": sources[0], "rooms": room}
    result = kervox.fit_denoiser(
        *sources, tmp_path / "model", hours=BRIEF, client=client, **options
    )
    assert result.failures == []
    assert model_file.load(tmp_path / "model").model.gains.architecture == GAINS["large"]


def test_a_row_without_weight_is_never_drawn(sources, client, tmp_path):
    def digest(name, weight, other):
        write(tmp_path / name / "a.wav", siren(2))
        write(tmp_path / name / "b.wav", other)
        (table := tmp_path / name / "noise.csv").write_text(
            f"path,sampling_weight\na.wav,\nb.wav,{weight}\n"
        )
        kervox.fit_denoiser(sources[0], table, table.with_name("model"), hours=BRIEF, client=client)
        return model_file.load(table.with_name("model")).digest

    assert digest("one", 0, noisy(2)) == digest("two", 0, siren(2, start=9))
    with pytest.raises(kervox.UsageError, match=r"noise\.csv: sampling_weight must"):
        digest("three", "heavy", noisy(2))


@pytest.mark.parametrize(
    "option",
    [
        {"hours": 0},
        {"hours": float("nan")},
        {"seed": -1},
        {"variety": 2},
        {"start": "own.npz", "from_scratch": True},
    ],
)
def test_wrong_options_are_refused(sources, tmp_path, option):
    with pytest.raises(kervox.UsageError, match=f"{next(iter(option))} must be"):
        kervox.fit_denoiser(*sources, tmp_path / "model", **option)
