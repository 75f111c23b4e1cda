import pytest
from markupsafe import Markup

from tracerisk.report.meanwhile import completed, meanwhile


def test_parts_take_their_places_and_text_stays_text():
    def render():
        first, second = meanwhile(lambda: Markup(r"<b>\1</b>")), meanwhile(lambda: Markup("<i>"))
        return Markup("{}{}{}").format(second, "<part 0>", first)

    assert completed(render) == r"<i>&lt;part 0&gt;<b>\1</b>"


def test_a_part_that_fails_fails_the_page():
    with pytest.raises(ZeroDivisionError):
        completed(lambda: meanwhile(lambda: 1 / 0))
