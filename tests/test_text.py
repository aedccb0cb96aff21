import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from lab.text import redact, strip_escapes


@given(st.text(st.sampled_from("\x1b[]0;m\x07\x9b\r\n\ta\\P") | st.characters()))
def test_plain_text_has_no_control_but_newline_and_tab(text):
    assert {c for c in strip_escapes(text) if unicodedata.category(c) == "Cc"} <= {"\n", "\t"}


def test_escapes_go_and_their_text_stays():
    assert strip_escapes("\x1b[1;31mred\x1b[0m \x1b]0;title\x07é\r\n") == "red é\n"


def test_passwords_and_tokens_are_taken_out_of_addresses():
    text = "https://me:p@ss@host/simple and https://host/t/ab-0123456789/conda-forge, me@host"
    assert redact(text) == "https://***@host/simple and https://host/t/***/conda-forge, me@host"
