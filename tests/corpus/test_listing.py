"""Listing a folder does work in proportion to its entries, and counts what it passes over."""

import os

from click.testing import CliRunner

import kervox
from kervox.cli import main
from tests.builders import voices, write


def test_each_folder_is_listed_once_however_it_is_linked(tmp_path, monkeypatch):
    for depth in range(40):  # There are 2^40 ways down.
        write(tmp_path / f"{depth}/x.wav")
        for name in "ab":
            (tmp_path / f"{depth}/{name}").symlink_to(tmp_path / str(depth + 1))
    write(tmp_path / "40/x.wav")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    corpus = kervox.Corpus.read(tmp_path / "0")
    assert (len(corpus), len(listed)) == (41, 41)
    assert corpus.passed_over == {"second links to a folder": 40}


def test_a_folder_keeps_its_own_name_beside_a_link_to_it(tmp_path):
    write(tmp_path / "monday/deep/x.wav")
    (tmp_path / "latest").symlink_to("monday/deep")
    os.mkfifo(tmp_path / "pipe.wav")
    corpus = kervox.Corpus.read(tmp_path)
    assert corpus["id"] == ["monday/deep/x"]
    assert corpus.passed_over == {"second links to a folder": 1, "pipes or devices": 1}


def test_every_summary_counts_what_was_passed_over(tmp_path):
    corpus, model = voices(tmp_path / "in", range(1, 4)), tmp_path / "model"
    (corpus / "notes.pdf").touch()
    for arguments in (
        ["train", corpus, model, "--recipe", "paper"],
        ["identify", model, corpus],
        ["score", corpus, corpus, "--keep", "id = 'john/1'"],
    ):
        result = CliRunner().invoke(main, [*map(str, arguments), "--quiet", "--workers", "1"])
        assert ".pdf." in result.output.partition("Passed over")[2]
