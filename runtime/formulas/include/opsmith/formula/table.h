// What every formula shares on one instruction set: a loop for each single operation,
// and a reader and a writer for each dtype. It follows that set's header.
#pragma once

namespace opsmith::formula {
namespace {

#define OPSMITH_SINGLE(name, count, ...)                             \
  struct Single_##name : Takes<count> {                              \
    OPSMITH_INLINE static Real apply(const Real* in, const DType*) { \
      return __VA_ARGS__;                                            \
    }                                                                \
  };
#define OPSMITH_ROW(name) OPSMITH_SINGLE(name, 1, in[0].name())
OPSMITH_UNARY_OPERATIONS(OPSMITH_ROW)
#undef OPSMITH_ROW
#define OPSMITH_ROW(name) OPSMITH_SINGLE(name, 2, in[0].name(in[1]))
OPSMITH_BINARY_OPERATIONS(OPSMITH_ROW)
#undef OPSMITH_ROW
OPSMITH_SINGLE(where, 3, in[0].choose(in[1], in[2]))
#undef OPSMITH_SINGLE

template <Sink sink>
struct Copy : Takes<1, 0, sink> {
  static constexpr Access kPaired[] = {Access::kBFloat16};

  OPSMITH_INLINE static Real apply(const Real* in, const DType*) { return in[0]; }
};

template <DType dtype>
void read_as(const void* items, const Affine* affine, int64_t count, float* values) {
  const Floats scale = splat(affine ? affine->scale : 1);
  const Floats zero_point = splat(affine ? affine->zero_point : 0);
  for (int64_t i = 0; i < count; i += kPack) {
    Floats pack[kVectors];
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; ++v) {
      const Floats x =
          read_vector<dtype>(static_cast<const char*>(items) + i * size_of(dtype), v);
      pack[v] = is_float(dtype) ? x : (x - zero_point) * scale;
    }
    write_pack<DType::kFloat32>(pack, reinterpret_cast<char*>(values + i));
  }
}

template <DType dtype>
void write_as(const float* values, int64_t count, const Affine* affine, void* items) {
  const Floats inverse = 1 / splat(affine ? affine->scale : 1);
  const Floats zero_point = splat(affine ? affine->zero_point : 0);
  for (int64_t i = 0; i < count; i += kPack) {
    Floats pack[kVectors];
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; ++v) {
      const Floats x =
          read_vector<DType::kFloat32>(reinterpret_cast<const char*>(values + i), v);
      pack[v] = !is_float(dtype) && affine
                    ? Lanes::round((x == x ? x : Floats{}) * inverse) + zero_point
                    : x;
    }
    write_pack<dtype>(pack, static_cast<char*>(items) + i * size_of(dtype));
  }
}

#define OPSMITH_EACH_NARROW_DTYPE(row)                                            \
  row(kBool) row(kUInt8) row(kInt8) row(kInt16) row(kFloat8E4M3) row(kFloat8E5M2) \
      row(kFloat16) row(kBFloat16)

void read(const void* items, DType dtype, const Affine* affine, int64_t count,
          float* values) {
#define OPSMITH_ROW(name) \
  case DType::name:       \
    return read_as<DType::name>(items, affine, count, values);
  switch (dtype) {
    OPSMITH_EACH_NARROW_DTYPE(OPSMITH_ROW)
    default:
      __builtin_trap();
  }
#undef OPSMITH_ROW
}

void write(const float* values, int64_t count, DType dtype, const Affine* affine,
           void* items) {
#define OPSMITH_ROW(name) \
  case DType::name:       \
    return write_as<DType::name>(values, count, affine, items);
  switch (dtype) {
    OPSMITH_EACH_NARROW_DTYPE(OPSMITH_ROW)
    default:
      __builtin_trap();
  }
#undef OPSMITH_ROW
}

template <class Doubles>
OPSMITH_INLINE void accumulate_some(Op reduction, Doubles value, double* totals) {
  Doubles total;
  __builtin_memcpy(&total, totals, sizeof total);
  if (reduction == Op::sum) {
    total += value;
  } else {
    const Doubles better = reduction == Op::amax ? (value > total ? value : total)
                                                 : (value < total ? value : total);
    total = value == value ? better : value;
  }
  __builtin_memcpy(totals, &total, sizeof total);
}

void accumulate(Op reduction, const float* values, int64_t count, double* totals) {
  using Half = float __attribute__((vector_size(sizeof(Floats) / 2)));
  using Doubles = double __attribute__((vector_size(sizeof(Floats))));
  int64_t i = 0;
  for (; i + kLanes / 2 <= count; i += kLanes / 2) {
    Half some;
    __builtin_memcpy(&some, values + i, sizeof some);
    accumulate_some(reduction, __builtin_convertvector(some, Doubles), totals + i);
  }
  for (; i < count; ++i) {
    accumulate_some<double>(reduction, values[i], totals + i);
  }
}

#define OPSMITH_ROW(name) kLoop<Single_##name>,
constexpr Table kOwnTable{
    {OPSMITH_UNARY_OPERATIONS(OPSMITH_ROW) OPSMITH_BINARY_OPERATIONS(OPSMITH_ROW)
         OPSMITH_ROW(where)},
    {kLoop<Copy<Sink::kFloats>>, kLoop<Copy<Sink::kCodes>>, kLoop<Copy<Sink::kSum>>,
     kLoop<Copy<Sink::kMax>>, kLoop<Copy<Sink::kMin>>},
    read,
    write,
    accumulate};
#undef OPSMITH_ROW

}  // namespace
}  // namespace opsmith::formula
