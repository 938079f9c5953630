"""Which skeletons `scaffold` writes. That they compile is tested with the built code."""

ENTRIES = """
- func: scale(Tensor self, bool[2] flags) -> Tensor
  meta: return torch.empty_like(self)
  autogen: scale.out
  dispatch: {CPU: scale_cpu, CUDA: scale_cuda}
- func: scale.count(Tensor self) -> int
  dispatch: {CPU: scale_cpu}
- func: free(Tensor self) -> Tensor
  pointwise: self
"""


def test_it_writes_what_is_missing_and_never_overwrites(project):
    mine = """
    // void scale_cuda(const at::Tensor& a, Flags b, const at::Tensor& c) {}
    float scale_cpu(float x) { return x; }
    static int scale_cpu(const at::Tensor& x) { return 0; }
    void demo::native::scale_cpu(const at::Tensor& self, std::array<bool, 2> flags,
                                 const at::Tensor& out) {
      scale_cuda(self, flags, out);
    }
    """
    before = project.write("csrc/scale.cpp", mine).read_text()
    outcome = project.run("scaffold", "scale.out", yaml=ENTRIES)
    assert outcome.out == "csrc/scale_2.cpp: demo::native::scale_cuda\n"
    assert (
        project.run("scaffold", "scale").out
        == "csrc/scale_3.cpp: demo::native::scale_cpu\n"
    )
    assert (
        "int64_t demo::native::scale_cpu(const at::Tensor& self) {"
        in (project.folder / "csrc/scale_3.cpp").read_text()
    )
    assert project.run("scaffold", "scale").out == "scale needs no more C++\n"
    assert (project.folder / "csrc/scale.cpp").read_text() == before


def test_a_pointwise_operator_needs_none(project):
    assert (
        project.run("scaffold", "free", yaml=ENTRIES).out == "free needs no more C++\n"
    )
    assert not (project.folder / "csrc").exists()


def test_an_unknown_operator(project):
    outcome = project.run("scaffold", "scael", yaml=ENTRIES)
    assert outcome.code == 2
    assert "did you mean `scale`?" in outcome.err
