import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cegformula.core.arrays import distinct, lookup
from cegformula.core.counts import Cells


@given(st.integers(0, 99), st.integers(1, 200), st.integers(1, 90), st.integers(1, 900))
def test_distinct_rows_match_numpy_even_past_64_bits(seed, rows, columns, levels):
    rng = np.random.default_rng(seed)
    codes = rng.integers(-2, levels, (rows, columns), dtype=np.int16)[rng.integers(rows, size=rows)]
    example, group = distinct(codes)
    unique, inverse = np.unique(codes, axis=0, return_inverse=True)
    assert (codes[example] == unique).all()
    assert (group == inverse.ravel()).all()


def test_lookup_marks_absent_rows():
    table = np.array([[2, 0], [0, -1]])
    assert lookup(table, np.array([[0, -1], [1, 1], [2, 0]])).tolist() == [1, -1, 0]


def test_a_domain_and_a_regrouping_keep_their_people():
    cells = Cells.from_rows(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([1, 2, 4, 8.0]))
    domain = cells.take(np.array([False, True, True, True]))
    assert domain.people.tolist() == [2, 4, 8]
    merged = domain.regrouped(domain.codes[:, [1]])
    assert (merged.codes.tolist(), merged.weights.tolist()) == ([[0], [1]], [4, 10])
    assert merged.records.cell.tolist() == [1, 0, 1]
