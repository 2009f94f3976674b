"""The OCR example, built as its readers build it."""

import subprocess

import numpy as np
import onnx
import pytest
from PIL import Image

from bench.cache import download
from bench.exports import from_paddle_hub
from bench.inputs import rendered
from native import build_example
from support import ROOT, make_model, node, shared

EXAMPLE = ROOT / "docs" / "examples" / "ocr"
# With their sizes. The v2 model was trained on short lines, and in Paddle too garbles long ones.
LINES = {
    "Ingot reads 42 letters": 24,
    "Bells": 90,
    "The foundry opens before dawn": 32,
}


def build(model, folder):
    """Gives `ocr(dictionary, *images)`, which runs the program."""
    build_example(EXAMPLE, model, folder)

    def ocr(dictionary, *images):
        paths = [folder / f"{i}.png" for i in range(len(images))]
        for image, path in zip(images, paths, strict=True):
            image.save(path) if isinstance(image, Image.Image) else path.write_bytes(image)
        command = [folder / "ocr", dictionary, *paths]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)

    return ocr


def check_reading(ocr, dictionary):
    images = [rendered(text, size) for text, size in LINES.items()]
    grey = images[0].convert("L")
    transparent = Image.merge("LA", [grey.point(lambda _: 0), grey.point(lambda y: 255 - y)])
    read = ocr(dictionary, *images, grey, transparent)
    assert read.stdout.splitlines() == [*LINES, *[next(iter(LINES))] * 2], read.stderr


def test_v2_reads_rendered_lines(tmp_path):
    model = shared("models", "ppocr-rec-v2-en")
    check_reading(build(model, tmp_path), model / "en_dict.txt")


@pytest.mark.full
def test_v5_reads_rendered_lines(tmp_path):
    model, repository = from_paddle_hub("PP-OCRv5_mobile_rec")
    check_reading(build(model, tmp_path), download(repository, "inference.yml"))


def test_colours_dictionaries_and_refusals(tmp_path):
    """With a model that reads each column as its colour: blank, blue, green, red or white."""
    weights = np.float32([[0, 1, -1, -1, 1], [0, -1, 1, -1, 1], [0, -1, -1, 1, 1]])
    nodes = [
        node("ReduceMean", "x rows", "columns", keepdims=0),
        node("Transpose", "columns", "steps", perm=[0, 2, 1]),
        node("MatMul", "steps weights", "votes"),
        node("Add", "votes blank", "scores"),
    ]
    constants = {"rows": [2], "weights": weights, "blank": np.float32([2, 0, 0, 0, 0])}
    onnx.save(make_model(nodes, {"x": ["n", 3, 8, "w"]}, "scores", constants), tmp_path / "m.onnx")
    ocr = build(tmp_path / "m.onnx", tmp_path)
    red, green, blue = 255 * np.eye(3)
    colours = np.uint8([red, red, 0 * red, red, red + green + blue, green, blue])
    stripes = Image.fromarray(np.tile(colours.repeat(100, 0), (16, 1, 1)))

    def read(name, characters, image=stripes):
        (tmp_path / name).write_text(characters, encoding="utf-8")
        return ocr(tmp_path / name, image)

    assert read("keys.txt", "b\r\ng\r\nr").stdout == "rr gb\n"
    yaml = "Pre:\n  - no\nPost:\n  character_dict:\n  - ''''\n  - '#'\n  - 红\nNext:\n  - no\n"
    assert read("inference.yml", yaml).stdout == "红红 #'\n"
    for refused, part in [
        (read("short.txt", "b\ng\n"), "the dictionary is not this model's"),
        (read("other.yml", "Pre:\n  - no\n"), "cannot be read as a list of characters"),
        (read("keys.txt", "b\ng\nr\n", b"JFIF" * 9), "Not a PNG file"),
    ]:
        assert (refused.returncode, refused.stdout) == (1, "")
        assert part in refused.stderr
