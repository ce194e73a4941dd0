"""Shows values as a notebook does: pictures go to `images`, and text to stdout. Runs confined.

A bundle is Jupyter's: the forms of one value, by MIME type.
"""

import builtins
import os
import sys
import time

import snip_runner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

IMAGES = "/snip/out/images"
PICTURES = {"image/png": "png", "image/jpeg": "jpg"}
METHODS = {
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "text/markdown": "_repr_markdown_",
    "image/svg+xml": "_repr_svg_",
}
PLAIN_TYPES = {type(None), bool, int, float, str, bytes, list, tuple, dict, set}
# Charts that only a browser can draw, by package and base class, and how each is saved.
CHARTS = {
    ("plotly", "BaseFigure"): 'figure.write_html("chart.html")',
    ("altair", "TopLevelMixin"): 'chart.save("chart.html")',
    ("bokeh", "LayoutDOM"): 'bokeh.io.save(plot, "chart.html")',
    ("folium", "Map"): 'map.save("chart.html")',
}


def cannot_draw(what: str, how: str) -> None:
    print(
        f"{what} cannot be drawn here. Save it with {how} and fetch that file, "
        "or draw it with matplotlib.",
        file=sys.stderr,
    )


def refuse_chart(value: object) -> bool:
    for base in type(value).__mro__:
        package = str(base.__module__).partition(".")[0]
        if how := CHARTS.get((package, base.__name__)):
            cannot_draw(f"This {package} chart", how)
            return True
    return False


def replace_plotly_show(renderers: "Any") -> None:
    """Its own would wait for a browser, or print megabytes of JavaScript."""

    def show(*_: object, **__: object) -> None:
        cannot_draw("This plotly chart", CHARTS["plotly", "BaseFigure"])

    renderers.show = show


def ask(value: object, method: str, **options: object) -> "Any":
    """A class is not asked for its instances' forms, nor a proxy that claims to have everything."""
    if not callable(getattr(type(value), method, None)):
        return None
    try:
        form = getattr(value, method)(**options)
    except NotImplementedError:
        return None
    except Exception as error:
        print(f"{type(value).__name__}.{method}() failed: {error!r}", file=sys.stderr)
        return None
    # The second of a pair is metadata.
    return form[0] if isinstance(form, tuple) and len(form) == 2 else form


def rich_forms(value: "Any") -> "dict[str, Any] | None":
    """None if there is nothing left to show."""
    if type(value) in PLAIN_TYPES:
        return {}
    if isinstance(value, getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
        snip_runner.load_helper("snip_plots").show_figure(value)
        return {}
    if refuse_chart(value):
        return None
    if callable(getattr(type(value), "_ipython_display_", None)):
        value._ipython_display_()
        return None
    bundle = ask(value, "_repr_mimebundle_", include=None, exclude=None)
    bundle = dict(bundle) if isinstance(bundle, dict) else {}
    for kind, method in METHODS.items():
        has_picture = any(map(bundle.get, PICTURES))
        if kind not in bundle and not (has_picture and kind.startswith("image/")):
            bundle[kind] = ask(value, method)
    return {kind: form for kind, form in bundle.items() if form is not None}


def draw(bundle: "dict[str, Any]") -> None:
    for kind, extension in PICTURES.items():
        if data := bundle.get(kind):
            if isinstance(data, str):
                data = __import__("binascii").a2b_base64(data)
            name = f"{time.monotonic_ns():020}-{os.getpid()}.{extension}"
            with open(f"{IMAGES}/{name}", "wb") as file:
                file.write(data)
            return
    if any(kind.startswith("image/") for kind in bundle):
        cannot_draw("A picture that is neither PNG nor JPEG", 'open("picture", "wb")')


def text_of(bundle: "dict[str, Any]") -> "Any":
    return bundle.get("text/markdown", bundle.get("text/plain"))


def describe(value: object) -> "dict[str, Any]":
    bundle = rich_forms(value)
    return {} if bundle is None else {"text/plain": repr(value), **bundle}


def publish(bundle: "dict[str, Any]") -> None:
    draw(bundle)
    if text_of(bundle) is not None:
        print(text_of(bundle))


def show(value: object) -> None:
    """For a final expression."""
    bundle = rich_forms(value)
    if bundle:
        publish(bundle)
    if bundle is not None and text_of(bundle) is None:
        sys.displayhook(value)
    else:
        vars(builtins)["_"] = value


def display(*values: object, **options: object) -> object:
    """Shows each value as a final expression is shown. Options are IPython's, and need it."""
    if options:
        return __import__("IPython.display").display.display(*values, **options)
    for value in values:
        publish(describe(value))
    return None
