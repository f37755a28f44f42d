"""The format without R. That R reads and writes the same is tested in r/tests."""

import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from cegformula.rbridge import incoming, outgoing, wire

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
SCALARS = st.one_of(st.booleans(), st.integers(-(2**52), 2**52), st.floats(allow_nan=False), TEXT)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, min_size=2) | st.dictionaries(TEXT, inner, min_size=1),
    max_leaves=12,
)


@given(VALUES)
def test_plain_values_come_back_the_same(value):
    assert incoming.value(wire.read(wire.write(outgoing.value(value)))) == value


def test_without_rpy2_the_bridge_imports_and_says_what_to_install():
    code = "import sys; sys.modules['rpy2'] = None; import cegformula.rbridge as r; r.attach()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'cegformula[r]'" in done.stderr.splitlines()[-1]
