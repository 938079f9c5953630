from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

extension = CppExtension(
    "mylib._C",
    sources=["csrc/ops.cpp"],
    define_macros=[("WITH_BLEND", None)],
    py_limited_api=True,
)
setup(
    name="mylib",
    packages=["mylib"],
    ext_modules=[extension],
    cmdclass={"build_ext": BuildExtension},
)
