"""What the tests ask of a page in a browser."""

from urllib.parse import unquote

PHONE, PAPER, DESK = ({"width": width, "height": 900} for width in (390, 688, 1280))


def assert_fits(tab):
    """Check that nothing is off the edge of a phone, of A4 paper or of a screen."""
    for size, media in ((PHONE, "screen"), (PAPER, "print"), (DESK, "screen")):
        tab.set_viewport_size(size)
        tab.emulate_media(media=media)
        assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"], tab.url


def links_of(tab):
    """Return the files that a page links to."""
    links = tab.eval_on_selector_all("a[href]", "links => links.map(a => a.getAttribute('href'))")
    return [unquote(link) for link in links if not link.startswith("#")]
