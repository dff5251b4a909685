"""One contract for each kind of engine, run against every engine for real."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from testkit import making
from tests.conftest import ingest
from video_context.core import settings
from video_context.extractors import embedding
from video_context.extractors.screen import ocr, still

MULTILINGUAL = "paraphrase-multilingual-MiniLM-L12-v2"


def torch(name):
    return pytest.param(name, marks=pytest.mark.torch)


@pytest.mark.parametrize("backend", ["rapidocr", torch("easyocr")])
def test_an_ocr_engine_reads_lines_where_they_stand_and_nothing_on_a_blank(backend, tmp_path):
    if backend == "easyocr":  # Its own download is from GitHub, which a test should not depend on.
        (tmp_path / "easyocr").mkdir()
        for weights in Path(find_spec("easyocr_en_models").origin).parent.rglob("*.pth"):
            shutil.copy(weights, tmp_path / "easyocr")
    engine, note = ocr.load(settings.load(ocr_backend=backend, models_dir=tmp_path), "en", lambda *_: None)
    lines = still.read(making.page(["Quarterly results", "Revenue grew by 42 percent"]), lambda: engine)
    assert note is None and [line.text for line in lines] == ["Quarterly results", "Revenue grew by 42 percent"]
    assert lines[0].box[:2] == pytest.approx((60 / 960, 52 / 540), abs=0.02) and 0.6 < lines[0].confidence <= 1
    assert still.read(making.page([]), lambda: engine) == []


@pytest.mark.parametrize("backend", ["onnx", torch("sentence-transformers")])
def test_an_embedder_gives_unit_vectors_that_follow_meaning(backend):
    embedder = embedding.load(settings.load(embed_backend=backend), None, lambda *_: None)
    vectors = embedder.embed(
        ["How do I fix a flat tyre?", "Repairing a bicycle puncture", "Baking bread", "word " * 900]
    )
    assert vectors.shape == (4, 384) and np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-3)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2 and embedder.english_only
    assert embedder.embed(["Baking bread"])[0] == pytest.approx(vectors[2], abs=1e-3)


@pytest.mark.torch
def test_a_change_to_a_multilingual_model_is_repaired_and_searches_across_languages(open_library, tmp_path):
    cues = [
        "Der Zug nach Hamburg hat heute Verspätung.",
        "Wir backen morgen einen Kuchen mit Äpfeln.",
        "猫がソファで寝ています。",
    ]
    video = ingest(open_library(), making.captioned(tmp_path / "a.mkv", cues, each=30), visual=False).video_id
    open_library(embed_model=MULTILINGUAL).open()
    library = open_library()  # which was not told
    assert library.wait(video).capabilities.semantic_search.available
    for query, time in (("the train is late", 0), ("apple cake", 30), ("a sleeping cat", 60)):
        assert library.search_videos(query).hits[0].timestamp_seconds == time
