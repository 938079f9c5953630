import warnings

import pytest


@pytest.fixture(autouse=True)
def no_warning_of_ours():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", module=r"qops(\.|$)")
        yield
