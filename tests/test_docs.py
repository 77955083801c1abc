import doctest
import re
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import kervox
from kervox.cli import main
from kervox.flow.clusters.reading import read_settings
from tests.builders import noisy, voices, write
from tests.examples import PAGES, ROOT, blocks, commands


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert blocks("python")
    exec("\n".join(blocks("python")), {})


def test_the_shell_examples_run(tmp_path, monkeypatch):
    """Those with a URL are run with the object storage tests."""
    monkeypatch.chdir(tmp_path)
    for name in (
        "recordings",
        "by-speaker",
        "corpus",
        "clean-speech",
        "speech/train",
        "noise/train",
    ):
        voices(tmp_path / name, (1, 2))
    write(tmp_path / "interview.flac", noisy(0.5))
    write(tmp_path / "canteen.wav", noisy(snr_db=-20))
    (tmp_path / "list.csv").write_text("path\nrecordings/john/1.wav\n")
    write(tmp_path / "call.wav", np.stack([noisy(2, 1), noisy(2, 2)]))
    (tmp_path / "call.rttm").write_text("SPEAKER call 1 0.5 1.0 <NA> <NA> ann <NA> <NA>\n")
    kervox.Corpus.read(tmp_path / "recordings").write(tmp_path / "data/train", "kaldi")
    shutil.copy(ROOT / "cluster.yaml", tmp_path)
    briefly = {"fit-denoiser": ["--hours=0.02"], "train": ["--overwrite", "--mixtures=8"]}
    assert len(commands()) > 10
    for arguments in commands():
        if "s3://" not in " ".join(arguments):
            result = CliRunner().invoke(main, [*arguments, *briefly.get(arguments[0], ())])
            assert result.exit_code == 0, (arguments, result.output)


@pytest.mark.parametrize(
    "documented", [kervox.Corpus, kervox.export, kervox.segment, kervox.detect_speech]
)
def test_the_docstrings_examples_run(documented):
    (example,) = doctest.DocTestFinder(recurse=False).find(documented)
    assert doctest.DocTestRunner().run(example) == (0, len(example.examples))


def test_the_yaml_example_is_valid(tmp_path):
    (example,) = blocks("yaml")
    (tmp_path / "cluster.yaml").write_text(example)
    assert read_settings(tmp_path / "cluster.yaml").adapt.maximum == 256


@pytest.mark.parametrize("command", main.commands.values(), ids=main.commands)
def test_every_option_is_documented(command):
    manual = "".join(page.read_text() for page in PAGES)
    options = [p.opts[0] for p in command.params if p.param_type_name == "option"]
    assert [option for option in options if f"`{option}" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
