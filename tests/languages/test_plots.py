"""plt.show() hands each figure back as an image."""

import base64
import struct
from pathlib import Path

import pytest
from fontTools.ttLib import TTFont

PLT = "import matplotlib.pyplot as plt\n"


def sizes(result):
    assert (result.exit_code, result.stderr) == (0, "")
    images = result.get("images", [])
    assert all(image["mime_type"] == "image/png" for image in images)
    pictures = [base64.b64decode(image["data"]) for image in images]
    assert all(picture.startswith(b"\x89PNG") for picture in pictures)
    return [struct.unpack(">II", picture[16:24]) for picture in pictures]


def test_show_returns_each_figure_once_and_in_order(daemon):
    code = PLT + """
for width in 1, 2:
    plt.figure(figsize=(width, 1))
plt.figure(1)
plt.show()
plt.figure(figsize=(3, 1)).show()
plt.show(block=False)
plt.show()
plt.show()
plt.figure(figsize=(4, 1))
"""  # fmt: skip

    assert sizes(daemon.python(code)) == [(100, 100), (200, 100), (300, 100)]


@pytest.mark.parametrize(
    "code, env",
    [
        ("import matplotlib; matplotlib.use('Agg')\n" + PLT + "plt.plot([1, 2]); plt.show()", {}),
        ("from pylab import *; plot([1, 2]); show()", {"WORD": "x"}),
        ("import pandas; pandas.Series([1, 2]).plot()\n" + PLT + "plt.show()", {}),
    ],
    ids=["chosen-backend", "restarted", "pandas"],
)
def test_show_works_however_pyplot_was_reached(daemon, code, env):
    assert sizes(daemon.python(code, env=env)) == [(640, 480)]


def test_the_image_is_what_savefig_would_write(daemon):
    code = PLT + "plt.bar(['a', 'b'], [2, 5]); plt.title('n'); plt.savefig('a.png'); plt.show()"

    result = daemon.python(code, fetch=["a.png"])

    assert [base64.b64decode(image["data"]) for image in result.images] == [result.files["a.png"]]


def test_a_figure_shown_before_a_failure_comes_back(daemon):
    result = daemon.python(PLT + "plt.plot([1]); plt.show(); 1 / 0")

    assert (result.exit_code, len(result.images)) == (1, 1)


def test_no_font_cache_is_rebuilt(daemon):
    # The variable makes it a fresh interpreter, whatever policy keeps warm.
    code = "import logging; logging.basicConfig(level=logging.DEBUG)\n" + PLT

    log = daemon.python(code, env={"TZ": "UTC"}).stderr

    assert "Using fontManager instance from" in log and "generated new fontManager" not in log


def test_a_font_that_is_installed_later_is_found(start, folder):
    script = 'mount --bind "$0" /usr/local/share && exec "$@"'
    (folder / "fonts").mkdir()
    daemon = start(wrapper=["unshare", "--mount", "sh", "-c", script, folder])
    code = PLT + "plt.title('a', family='Latecomer'); plt.show()"
    assert "Latecomer" in daemon.python(code).stderr

    font = TTFont(next(Path("/usr/share").rglob("DejaVuSans.ttf")))
    for record in font["name"].names:
        record.string = "Latecomer"
    font.save(folder / "fonts/late.ttf")

    for fields in {}, {"env": {"TZ": "UTC"}}, {"session": "s"}:
        assert sizes(daemon.python(code, **fields)) == [(640, 480)]
