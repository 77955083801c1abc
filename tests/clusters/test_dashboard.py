"""The dashboard and the plain progress lines, during a real run."""

import re

from playwright.sync_api import expect

from kervox.flow import progress
from tests.builders import noisy, voices, write
from tests.clusters import saboteur
from tests.clusters.parts import cluster_file
from tests.processes import kervox_process, wait_until

MARKUP = "<b>x<img src=x onerror=alert(1)>.wav"


def test_the_page_follows_a_run(tmp_path, browser, monkeypatch):
    corpus = voices(tmp_path / "in", range(1, 5))
    write(corpus / "john/long.wav", noisy(300))
    (corpus / MARKUP).write_text("not audio")
    monkeypatch.setenv("KERVOX_TEST_LOG", str(tmp_path / "tasks"))
    (log := saboteur.Log()).clear()
    log.hold_after(8)
    cluster = cluster_file(tmp_path, options={"n_workers": 2, "preload": saboteur.__file__})
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)

    with kervox_process(
        "run", corpus, tmp_path / "out", "--recipe=paper", "--cluster", cluster
    ) as run:
        dashboard, own = (run.stderr.readline().split()[-1] for _ in range(2))
        wait_until(lambda: len(log.tasks()) == 10)
        page.goto(own)
        stages = page.locator(".stages td:first-child")
        expect(stages).to_have_text(["Reading headers", "Enhancing", "Speakers: features"])
        figures = page.locator(".figures b")
        expect(figures.nth(2)).to_contain_text("x")
        audio, files, _, left, failed = figures.all_inner_texts()
        assert (" of 0:05:" in audio, files[-5:], left[:2], failed) == (True, "of 13", "0:", "1")
        assert page.locator(".failures td").all_inner_texts()[0] == MARKUP
        assert "not readable as audio" in page.locator(".failures td").last.inner_text()
        assert page.locator(".workers tr").count() == 3
        assert errors == []

        dasks_own = browser.new_page()
        dasks_own.goto(dashboard)
        assert dasks_own.locator("a[href$=kervox]").count() == 1
        dasks_own.goto(dashboard.replace("/status", "/info/main/workers.html"))
        dasks_own.locator("a[href*='worker/tcp']").first.click()
        expect(dasks_own.locator("body")).to_contain_text(re.compile("enhance-(blocks|files)-"))

        log.release()
        assert run.wait() == 1
        expect(page.locator("#notice")).to_contain_text("The cluster has closed")


def test_without_a_terminal_progress_is_occasional_plain_lines(capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.Progress(shown=True) as shown:
        shown.begin("Enhancing", seconds=3600, files=25)
        shown.stage.started = 0
        for second in range(1, 26):
            now[0] = second
            shown.advance(144)
            shown.stage.files_done += 1
            shown.tick()
    assert capsys.readouterr().err.splitlines() == [
        "Enhancing: 0:24:00 of 1:00:00 of audio, 10 of 25 files, 144x real time, 0:00:15 left",
        "Enhancing: 0:48:00 of 1:00:00 of audio, 20 of 25 files, 144x real time, 0:00:05 left",
        "Enhancing: 1:00:00 of 1:00:00 of audio, 25 of 25 files, 144x real time",
    ]
