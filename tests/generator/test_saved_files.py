"""YAML as people save it gives what a clean file gives, or an error that names the cause."""

import codecs
import os
import subprocess
import sys

import pytest

CLEAN = """\
- func: on(Tensor no, str unit="µm") -> Tensor
  doc: Включает 日本語.
  meta: |
    assert no.dim() > 0, "très petit"
    return torch.empty_like(no)
  device_guard: False
  dispatch:
    CPU: off
- func: yes(Tensor no) -> Tensor
  device_guard: False
  dispatch:
    CPU: off
"""
SHARED = "  device_guard: False\n  dispatch:\n    CPU: off\n"
MERGED = CLEAN.replace(
    SHARED, "  <<: &common {device_guard: no, dispatch: {CPU: off}}\n", 1
)
SAME = {
    "a byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows line ends": CLEAN.replace("\n", "\r\n").encode(),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "no final line end": CLEAN.rstrip().encode(),
    "document markers": f"%YAML 1.1\n---\n{CLEAN}...\n---\n".encode(),
    "a document for each entry": CLEAN.replace("- func", "---\n- func").encode(),
    "anchors and merges": MERGED.replace(SHARED, "  <<: *common\n").encode(),
    "a folded schema": CLEAN.replace("no, str", "no,\n      str").encode(),
}


def output(folder):
    files = (folder / "generated").rglob("*.*")
    return {file.relative_to(folder): file.read_bytes() for file in files}


@pytest.mark.parametrize("name", SAME)
def test_the_same_result(project, name):
    assert project.run("generate", yaml=CLEAN).code == 0
    clean = output(project.folder)
    outcome = project.run("generate", yaml=SAME[name])
    assert (outcome.code, outcome.err) == (0, "")
    assert output(project.folder) == clean


def test_an_ascii_locale_and_a_path_with_spaces(project):
    assert project.run("generate", yaml=CLEAN).code == 0
    file = project.write("my library/some ops.yaml", CLEAN)
    command = (
        sys.executable,
        "-m",
        "opsmith",
        "generate",
        file,
        "--out",
        file.parent / "generated",
    )
    plain = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    subprocess.run(command, env=os.environ | plain, check=True)
    assert output(file.parent) == output(project.folder)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CLEAN.replace("  doc: ", "  doc:\xa0"), 2, "no-break space"),
        (CLEAN.replace("  doc", "\xa0\xa0doc"), 2, "no-break space"),
        (CLEAN.replace("Tensor no)", "Tensor\xa0no)"), 9, "NO-BREAK SPACE"),
        (CLEAN.replace("  doc", "\tdoc"), 2, "a tab"),
        (f"```yaml\n{CLEAN}```\n", 1, "code fence"),
        (f"{CLEAN}<<<<<<< HEAD\n=======\n>>>>>>> main\n", 13, "merge conflict"),
        (f"{CLEAN}  dispatch: {{}}\n", 13, "given twice"),
        (f"{CLEAN}- func: yes() -> int\n", 13, "already defined"),
        (CLEAN.replace("doc:", "Doc:"), 2, "did you mean `doc`?"),
        (CLEAN.replace("meta:", "mtea:"), 3, "did you mean `meta`?"),
        (CLEAN.replace("Tensor no)", "tensor no)"), 9, "did you mean `Tensor`?"),
        ("", 1, "empty"),
        ("# Nothing yet\n", 1, "empty"),
    ],
)
def test_a_message_with_the_cause_and_the_line(project, text, line, cause):
    (found,) = project.lint(text.encode())
    assert found["line"] == line
    assert cause in f"{found['message']} {found['help']}"
