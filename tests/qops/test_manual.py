"""The examples in the pages about operators, which hold their own assertions."""

import pytest

from support.paths import code_blocks


@pytest.mark.parametrize("page", ["operators", "linear-and-recurrent"])
def test_the_examples_run(page):
    blocks = code_blocks(f"docs/{page}.md", "python")
    assert blocks
    exec("".join(blocks), {})
