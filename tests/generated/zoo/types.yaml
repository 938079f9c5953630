# Every schema type, as an argument, as a default and as a result.

# Each says which overload ran, and what it was given.
- func: show.bool(bool x) -> str
- func: show.int(int x) -> str
- func: show.float(float x) -> str
- func: show.complex(complex x) -> str
- func: show.str(str x) -> str
- func: show.tensor(Tensor x) -> str
- func: show.dtype(ScalarType x) -> str
- func: show.layout(Layout x) -> str
- func: show.memory_format(MemoryFormat x) -> str
- func: show.qscheme(QScheme x) -> str
- func: show.device(Device x) -> str
- func: show.generator(Generator? x) -> str
- func: show.storage(Storage x) -> str
- func: show.stream(Stream x) -> str
- func: show.ints(int[] x) -> str
- func: show.floats(float[] x) -> str
- func: show.tensors(Tensor[] x) -> str
- func: show.optional_tensors(Tensor?[] x) -> str
- func: show.nested(str[][] x) -> str
- func: show.symbolic(*, SymInt n, float x, SymBool flag, SymInt[2] pair) -> str
- func: show.scalars(*, Scalar one, Scalar[] many) -> str
- func: show.flags(*, bool[2] fixed, bool[] any) -> str
- func: show.pair(*, (int, str)? pair, DeviceIndex index) -> str
- func: >
    show.optionals(*, Tensor? tensor, int? n=None, int[2]? ints=None, SymInt[]? sizes=None,
    float[]? floats=None, Tensor[]? tensors=None, str? text=None, Scalar? scalar=None) -> str
- func: >
    show.defaults(*, bool defaults, int n=-3, float x=1e-05, float whole=2, bool flag=True,
    str text="a\"b'c\\??/\n", int[2] pair=7, int[] none=[], float[] floats=[1, 2.5],
    ScalarType dtype=long, MemoryFormat format=contiguous_format, Layout layout=strided,
    Device device="cpu", Scalar scalar=1.5, int reduction=Mean, int? big=9007199254740993) -> str
- func: show.keywords(*, float lambda, int from, int new, int call, int op) -> str
- func: show.dict(Dict(str, int) x) -> str
- func: show.dict_of_lists(Dict(int, float[])? x) -> str
- func: show.counter(__torch__.torch.classes.zoo.Counter x) -> str

- func: give.nothing(*, bool nothing) -> ()
  dispatch: {CompositeImplicitAutograd: give_nothing}
- func: give.plain(*, bool plain) -> (int count, float x, bool flag, str text, SymInt size)
  dispatch: {CompositeImplicitAutograd: give_plain}
- func: give.lists(*, Tensor lists) -> (Tensor[], int[], Tensor?, Tensor?)
  dispatch: {CompositeImplicitAutograd: give_lists}
- func: give.enums(*, bool enums) -> (ScalarType, Layout, MemoryFormat, QScheme, Device, Scalar)
  dispatch: {CompositeImplicitAutograd: give_enums}
- func: give.dict(*, Dict(str, Tensor) dict) -> Dict(str, Tensor)
  dispatch: {CPU: give_dict}
- func: give.counter(*, int counter) -> __torch__.torch.classes.zoo.Counter
  dispatch: {CompositeImplicitAutograd: give_counter}
# Calls `show.defaults` through the C++ API, which has defaults of its own.
- func: give.cpp_defaults(*, bool cpp_defaults) -> str
  dispatch: {CompositeImplicitAutograd: give_cpp_defaults}
