// Complex products from three real ones rather than four. With r, i and s = r + i for the planes,
// conj(a) b is (sa sb - ra ib - ia rb) + i (ra ib - ia rb).

#include <bifrost/core/host/topology.hpp>
#include <bifrost/core/ops/matmul/product.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/matmul/product_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/matmul/packing-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {
namespace {

/// The rows of a tile. Those that come from panels must divide one, and the others fill the
/// registers.
constexpr Index panel_tile_nrow = nlane == 16 ? 8 : std::min<Index>(4, panel_width);
constexpr Index packed_tile_nrow = nlane == 16 ? 8 : 6;

/// Results by rows, with the components of each side by side, and where they belong in `out`.
template <class In>
struct Results {
  const In* values;
  Index pitch;
  Index first_row;
  Index nrow;
  Index first_column;
  Index ncolumn;
};

template <class Out, Index ncomponent, class In>
void blend_rows(const Results<In>& results, const ArrayView& out, const Blend& how) {
  using Real =
      std::conditional_t<std::is_same_v<In, float> && std::is_same_v<Out, float>, float, double>;
  const auto alpha = static_cast<Real>(how.alpha);
  const auto beta = static_cast<Real>(how.beta);
  const Index step = out.strides()[1] * ncomponent;
  for (Index i = 0; i < results.nrow; ++i) {
    const Index row = results.first_row + i;
    const Index n = how.diagonal
                        ? std::min(results.ncolumn, *how.diagonal + row + 1 - results.first_column)
                        : results.ncolumn;
    const In* HWY_RESTRICT from = results.values + i * results.pitch;
    Out* HWY_RESTRICT to =
        pointer_to<Out>(out) + row * out.strides()[0] * ncomponent + results.first_column * step;
    if (std::is_same_v<In, Out> && alpha == 1 && beta == 0 && step != ncomponent) {
      for (Index j = 0; j < n; ++j)
        std::memcpy(to + j * step, from + j * ncomponent,
                    ncomponent * std::min(sizeof(In), sizeof(Out)));
      continue;
    }
    const auto write = [&](const auto& combine) HWY_ATTR {
      if (step == ncomponent) {
        for (Index j = 0; j < n * ncomponent; ++j)
          to[j] = combine(static_cast<Real>(from[j]), to[j]);
        return;
      }
      for (Index j = 0; j < n; ++j) {
        for (Index part = 0; part < ncomponent; ++part) {
          Out& result = to[j * step + part];
          result = combine(static_cast<Real>(from[j * ncomponent + part]), result);
        }
      }
    };
    beta == 0
        ? write([&](Real value, const Out&) HWY_ATTR { return static_cast<Out>(alpha * value); })
        : write([&](Real value, const Out& before)
                    HWY_ATTR { return static_cast<Out>(alpha * value + beta * before); });
  }
}

template <Index ncomponent, class In>
void blend_results(const Results<In>& results, const ArrayView& out, const Blend& how) {
  out.dtype().component_nbit() == 64 ? blend_rows<double, ncomponent>(results, out, how)
                                     : blend_rows<float, ncomponent>(results, out, how);
}

HWY_INLINE auto multiply_add(hn::Vec<hn::ScalableTag<float>> a, hn::Vec<hn::ScalableTag<float>> b,
                             hn::Vec<hn::ScalableTag<float>> sum) {
  return hn::MulAdd(a, b, sum);
}

HWY_INLINE auto multiply_add(hn::Vec<Ints> a, hn::Vec<Ints> b, hn::Vec<Ints> sum) {
#if HWY_TARGET == HWY_SCALAR
  const auto low = [](hn::Vec<Ints> x) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
  return sum + low(a) * low(b) + hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b);
#else
  const hn::Repartition<std::int16_t, Ints> halves;
  auto second = hn::Zero(Ints());
  const auto first = hn::ReorderWidenMulAccumulate(
      Ints(), hn::BitCast(halves, a), hn::BitCast(halves, b), hn::Zero(Ints()), second);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(first, second));
#endif
}

/// The rows of a tile, in three planes.
template <class Word>
struct Rows {
  const Word* words;
  Index plane_step;
  Index row_step;
  Index step;
};

template <class Word, Index tile_nrow, Index nvector>
HWY_NOINLINE void multiply_planes(const Rows<Word>& rows, const Word* a, const Word* b, Index nstep,
                                  Word* out) {
  const hn::ScalableTag<Word> d;
  std::array<hn::Vec<decltype(d)>, tile_nrow * nvector> sums;
  unrolled<tile_nrow * nvector>([&](auto i) HWY_ATTR { sums[i] = hn::Zero(d); });
  const Index row_step = rows.row_step;
  const Index step = rows.step;
  for (const Word* end = b + nstep * panel_width; b != end; a += step, b += panel_width) {
    std::array<hn::Vec<decltype(d)>, nvector> columns;
    unrolled<nvector>([&](auto j) HWY_ATTR { columns[j] = hn::Load(d, b + j * nlane); });
    unrolled<tile_nrow>([&](auto i) HWY_ATTR {
      const auto row = hn::Set(d, a[i * row_step]);
      unrolled<nvector>([&](auto j) HWY_ATTR {
        sums[i * nvector + j] = multiply_add(row, columns[j], sums[i * nvector + j]);
      });
    });
  }
  unrolled<tile_nrow * nvector>([&](auto i) HWY_ATTR {
    hn::Store(sums[i], d, out + i / nvector * panel_width + i % nvector * nlane);
  });
}

template <Index tile_nrow, class Word>
void multiply_tile(const Rows<Word>& rows, const Panels<Word>& right, const Product& piece,
                   Index row, Index column, Index ncolumn) {
  constexpr Index size = tile_nrow * panel_width;
  const hn::ScalableTag<Word> d;
  HWY_ALIGN std::array<Word, 3 * size> sums;
  HWY_ALIGN std::array<Word, 2 * size> results;
  const auto kernel =
      ncolumn > nlane ? multiply_planes<Word, tile_nrow, 2> : multiply_planes<Word, tile_nrow, 1>;
  for (Index plane = 0; plane < 3; ++plane) {
    kernel(rows, rows.words + plane * rows.plane_step,
           right.line(column) + (plane == 2 ? 2 : 1 - plane) * right.plane_size(), right.nstep,
           &sums[plane * size]);
  }
  for (Index i = 0; i<size; i += ncolumn> nlane ? nlane : panel_width) {
    const auto first = hn::Load(d, &sums[i]);
    const auto second = hn::Load(d, &sums[size + i]);
    hn::StoreInterleaved2(hn::Sub(hn::Load(d, &sums[2 * size + i]), hn::Add(first, second)),
                          hn::Sub(first, second), d, &results[2 * i]);
  }
  blend_results<2>(Results<Word>{results.data(), 2 * panel_width, row,
                                 std::min(tile_nrow, piece.nrow() - row), column, ncolumn},
                   piece.out, piece.blend);
}

/// Gives the rows of each tile in turn, from wherever they cost least.
template <class Word, Index tile_nrow>
class LeftRows {
 public:
  LeftRows(const Product& piece, const Panels<Word>& right, Scratch& scratch)
      : piece_(piece),
        packer_(std::is_integral_v<Word> ? nullptr : row_packer(piece.left)),
        pitch_(pitch_for(piece.nterm())),
        panels_(right) {
    if (piece.blend.diagonal) return;
    panels_.words =
        scratch.values<Word>(packer_ != nullptr ? 3 * tile_nrow * pitch_ : panels_.size_for(1));
  }

  Rows<Word> from(Index row) const {
    const ArrayView& left = piece_.left;
    if constexpr (!std::is_integral_v<Word>) {
      if (packer_ != nullptr) {
        const Index line_nbyte = left.strides()[1] * left.dtype().element_nbit() / 8;
        for (Index i = 0; i < tile_nrow; ++i) {
          const std::byte* line = left.data() + std::min(row + i, piece_.nrow() - 1) * line_nbyte;
          packer_(line, line + tile_nrow * line_nbyte, piece_.nterm(), !piece_.conjugates_left,
                  panels_.words + i * pitch_, tile_nrow * pitch_);
        }
        return {panels_.words, tile_nrow * pitch_, pitch_, 1};
      }
    }
    const std::optional<Index> diagonal = piece_.blend.diagonal;
    if (!diagonal && row % panel_width == 0)
      pack_panels(left.slice(1, row, std::min(row + panel_width, piece_.nrow())),
                  !piece_.conjugates_left, panels_);
    return {panels_.line(diagonal ? *diagonal + row : row % panel_width), panels_.plane_size(), 1,
            panel_width};
  }

 private:
  const Product& piece_;
  RowPacker packer_;
  Index pitch_;
  Panels<Word> panels_;
};

template <class Word, Index tile_nrow>
void multiply_words(const Product& piece) {
  Scratch scratch;
  Panels<Word> right{nullptr, divide_up(piece.nterm(), terms_per_word<Word>)};
  right.words = scratch.values<Word>(right.size_for(piece.ncolumn()));
  const LeftRows<Word, tile_nrow> left(piece, right, scratch);
  pack_panels(piece.right, piece.conjugates_right, right);

  const Index panel_nbyte = right.size_for(1) * Index{sizeof(Word)};
  const Index group = panel_width * std::max<Index>(1, cache_nbyte() / 2 / panel_nbyte);
  for (Index first = 0; first < piece.ncolumn(); first += group) {
    for (Index row = 0; row < piece.nrow(); row += tile_nrow) {
      Index end = std::min(first + group, piece.ncolumn());
      if (piece.blend.diagonal) end = std::min(end, *piece.blend.diagonal + row + tile_nrow);
      const Rows<Word> rows = left.from(row);
      for (Index column = first; column < end; column += panel_width)
        multiply_tile<tile_nrow>(rows, right, piece, row, column,
                                 std::min(panel_width, end - column));
    }
  }
}

}  // namespace

void multiply_piece(const Product& piece) {
  const bool is_exact =
      is_narrow_voltage(piece.left.dtype()) && is_narrow_voltage(piece.right.dtype());
  if (is_exact) return multiply_words<std::int32_t, panel_tile_nrow>(piece);
  row_packer(piece.left) != nullptr ? multiply_words<float, packed_tile_nrow>(piece)
                                    : multiply_words<float, panel_tile_nrow>(piece);
}

void blend_matrix(const ArrayView& results, const ArrayView& out, const Blend& how) {
  const auto blend_from = [&](const auto* values) HWY_ATTR {
    const int ncomponent = out.dtype().ncomponent();
    const Results<std::remove_cvref_t<decltype(*values)>> all{
        values, results.strides()[0] * ncomponent, 0, out.shape()[0], 0, out.shape()[1]};
    ncomponent == 2 ? blend_results<2>(all, out, how) : blend_results<1>(all, out, how);
  };
  results.dtype().component_nbit() == 64 ? blend_from(pointer_to<double>(results))
                                         : blend_from(pointer_to<float>(results));
}

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(multiply_piece);
HWY_EXPORT(blend_matrix);

void multiply_in_vectors(const Product& piece) { HWY_DYNAMIC_DISPATCH(multiply_piece)(piece); }

void blend_on_cpu(const ArrayView& results, const ArrayView& out, const Blend& how) {
  HWY_DYNAMIC_DISPATCH(blend_matrix)(results, out, how);
}

}  // namespace bifrost::detail
#endif
