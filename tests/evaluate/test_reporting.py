import os

import numpy as np
import pytest

import kervox
from kervox.evaluate.pages.clips import estimated_snr
from kervox.evaluate.pages.confusion import confusion
from tests.builders import SR, noisy, small_corpus, voices, write

MARKUP = "<b>x<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory, client):
    root = tmp_path_factory.mktemp("run")
    for folder, sentences in (("enrol", range(1, 5)), ("in", range(5, 8))):
        voices(root / folder, sentences)
        (root / folder / "john").rename(root / folder / MARKUP)
        (root / folder / "cori").rename(root / folder / "=1+1")
    (root / "in" / f"{MARKUP}.wav").write_text("not audio")
    kervox.train(root / "enrol", root / "model", client=client)
    kervox.run(root / "in", root / "out", speakers=root / "model", closed_set=True, client=client)
    return kervox.report(root / "out", client=client)


def test_the_page_works_offline_in_a_browser(finished_run, browser):
    page = browser.new_page(offline=True)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(finished_run.as_uri())
    page.wait_for_function("() => [...document.querySelectorAll('audio')].every(a => a.readyState)")

    assert [url for url in requests if not url.startswith("data:")] == [finished_run.as_uri()]
    assert errors == []
    assert page.locator("audio").evaluate_all("all => all.map(a => a.duration > 1)") == [True] * 12
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalHeight)") == [257] * 12
    assert page.locator("#failures td").first.inner_text() == f"{MARKUP}.wav"
    names = page.locator("#confusion tbody th").all_inner_texts()
    assert names == [MARKUP, "=1+1", "ljspeech"]
    assert page.locator("#confusion .right").all_inner_texts() == ["3", "3", "3"]


@pytest.mark.parametrize("snr_db", [0, 10, 20])
def test_the_snr_estimate_is_near_the_truth(snr_db):
    assert estimated_snr(noisy(8, snr_db=snr_db) + 0.1, SR) == pytest.approx(snr_db, abs=2.5)


def test_the_size_is_bounded(tmp_path, client):
    for number in range(60):
        write(tmp_path / f"in/{number}.wav", noisy(7, number))
    for number in range(300):
        (tmp_path / f"in/bad{number}.wav").write_text("not audio")
    kervox.enhance(tmp_path / "in", tmp_path / "out", client=client)
    html = kervox.report(tmp_path / "out", client=client).read_text()
    assert (len(html) < 4e6, "The first 100 of 300" in html) == (True, True)
    many = confusion([(str(n), str(n % 700)) for n in range(1000)], "unknown")
    assert (np.shape(many.counts), many.right) == ((20, 21), 700)


def test_moved_sources_and_odd_files_still_give_a_page(tmp_path):
    corpus = small_corpus(tmp_path / "in")
    write(corpus / "silent.wav", np.zeros(SR))
    write(corpus / "empty.wav", np.zeros(0))
    write(corpus / os.fsdecode(b"\xff.wav"))
    kervox.enhance(corpus, tmp_path / "out", workers=1)
    corpus.rename(tmp_path / "moved")
    assert "The sources were not found" in kervox.report(tmp_path / "out").read_text()
    html = kervox.report(tmp_path / "out", source=tmp_path / "moved").read_text()
    assert ("Left out: 2" in html, html.count("<audio")) == (True, 8)


def test_it_needs_a_run_and_keeps_a_foreign_page(tmp_path):
    with pytest.raises(kervox.UsageError, match="not a finished run"):
        kervox.report(tmp_path)
    kervox.enhance(small_corpus(tmp_path / "in"), tmp_path / "out", workers=1)
    (tmp_path / "out/report.html").write_text("mine")
    with pytest.raises(kervox.UsageError, match="not Kervox's"):
        kervox.report(tmp_path / "out")
