#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/reduce/combine.hpp>
#include <bifrost/core/ops/reduce/combine_gpu.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/reduce/combine_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/plan/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

template <Combine how, class V>
HWY_INLINE V combined(V a, V b) {
  if constexpr (how == Combine::sum) {
    return hn::Add(a, b);
  } else {
    const auto better = how == Combine::min ? hn::Lt(b, a) : hn::Lt(a, b);
    return hn::IfThenElse(hn::Or(better, hn::IsNaN(b)), b, a);
  }
}

// Combines `count` rows, `stride` apart, four at a time.
template <Combine how, class T>
void combine_rows(const T* in, Index count, Index stride, Index n, bool overwrite, T* out) {
  for (Index row = 0; row < count; overwrite = false) {
    const T* first = in + row * stride;
    const bool four = count - row >= 4;
    for_each_vector<T>(n, [&](auto d, Index i) HWY_ATTR {
      auto value = hn::LoadU(d, first + i);
      if (four) {
        value = combined<how>(combined<how>(value, hn::LoadU(d, first + stride + i)),
                              combined<how>(hn::LoadU(d, first + 2 * stride + i),
                                            hn::LoadU(d, first + 3 * stride + i)));
      }
      hn::StoreU(overwrite ? value : combined<how>(hn::LoadU(d, out + i), value), d, out + i);
    });
    row += four ? 4 : 1;
  }
}

// `in` is [nset][group][n]. Rows too short for vectors are first combined as longer ones.
template <Combine how, class T>
void combine_sets(const T* in, Index nset, Index group, Index n, bool overwrite, T* out) {
  constexpr Index short_row = 16;
  constexpr Index bundle = 16;
  if (n >= short_row || (group == 1 && nset == 1)) {
    for (Index set = 0; set < nset; ++set) {
      combine_rows<how>(in + set * group * n, group, n, n, overwrite, out + set * n);
    }
  } else if (group >= 4 * bundle) {
    std::array<T, short_row * bundle> partial;
    for (Index set = 0; set < nset; ++set) {
      const T* rows = in + set * group * n;
      const Index bundled = group / bundle * bundle;
      combine_rows<how>(rows, group / bundle, bundle * n, bundle * n, true, partial.data());
      combine_rows<how>(partial.data(), bundle, n, n, overwrite, out + set * n);
      combine_rows<how>(rows + bundled * n, group - bundled, n, n, false, out + set * n);
    }
  } else {
    Scratch scratch;
    const Shape shape{nset, group, n};
    const ArrayView by_member = scratch.array(DType::of<T>(), shape, {1, 0, 2});
    strided_copy({in, DType::of<T>(), shape}, by_member);
    combine_rows<how>(pointer_to<T>(by_member), group, nset * n, nset * n, overwrite, out);
  }
}

template <class T>
void combine_as(const ArrayView& in, Index group, Index row, Combine how, bool overwrite,
                const ArrayView& out) {
  const auto kernel = how == Combine::sum   ? combine_sets<Combine::sum, T>
                      : how == Combine::min ? combine_sets<Combine::min, T>
                                            : combine_sets<Combine::max, T>;
  const Index n = group == 1 ? out.size() : row;
  kernel(pointer_to<T>(in), out.size() / n, group, n * out.dtype().ncomponent(), overwrite,
         pointer_to<T>(out));
}

template <class T>
void divide_as(const ArrayView& array, double divisor) {
  T* values = pointer_to<T>(array);
  for_each_vector<T>(array.size() * array.dtype().ncomponent(), [&](auto d, Index i) HWY_ATTR {
    hn::StoreU(hn::Div(hn::LoadU(d, values + i), hn::Set(d, static_cast<T>(divisor))), d,
               values + i);
  });
}

}  // namespace

void combine_dense(const ArrayView& in, Index group, Index row, Combine how, bool overwrite,
                   const ArrayView& out) {
  out.dtype().component_nbit() == 32 ? combine_as<float>(in, group, row, how, overwrite, out)
                                     : combine_as<double>(in, group, row, how, overwrite, out);
}

void divide_dense(const ArrayView& array, double divisor) {
  array.dtype().component_nbit() == 32 ? divide_as<float>(array, divisor)
                                       : divide_as<double>(array, divisor);
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {
namespace {

HWY_EXPORT(combine_dense);
HWY_EXPORT(divide_dense);

template <class Update>
void update_densely(const ArrayView& array, const Shape& order, bool load, const Update& update) {
  write_densely(array, order, [&](const ArrayView& dense) {
    if (load && dense.data() != array.data()) strided_copy(array, dense);
    update(dense);
  });
}

}  // namespace

void combine_groups(const ArrayView& in, int axis, Index group, Combine how, bool overwrite,
                    const ArrayView& out) {
  if (on_gpu(out.space())) {
    return combine_on_gpu(in, out,
                          {.axis = axis, .group = group, .how = how, .overwrite = overwrite});
  }
  Scratch scratch;
  const Shape order = descending_order(in.strides());
  const ArrayView values = converted(in, out.dtype(), order, scratch);
  const Index row = inner_size(in.shape(), order, axis);
  update_densely(out, order, !overwrite, [&](const ArrayView& dense) {
    HWY_DYNAMIC_DISPATCH(combine_dense)(values, group, row, how, overwrite, dense);
  });
}

void divide(const ArrayView& array, double divisor) {
  if (on_gpu(array.space())) return combine_on_gpu(array, array, {.divisor = divisor});
  update_densely(array, descending_order(array.strides()), true, [&](const ArrayView& dense) {
    HWY_DYNAMIC_DISPATCH(divide_dense)(dense, divisor);
  });
}

}  // namespace bifrost::detail
#endif
