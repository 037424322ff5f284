"""Every case of the corpus gives the vendor's numbers, on both back ends."""

import pytest

import irkit
from tests.judge import assert_case, case_inputs, cases


@pytest.mark.parametrize("backend", ["reference", "numba"])
@pytest.mark.parametrize("description", cases("layers") + cases("models"))
def test_case_gives_the_vendors_outputs(description, backend):
    case = description.parent
    assert_case(case, irkit.run(case / "model.xml", case_inputs(case), backend=backend))
