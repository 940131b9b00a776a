#include <bifrost/core/ops/spectrum/spectrum_kernel.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bifrost/core/ops/spectrum/spectrum_cpu.cpp"
#include <hwy/foreach_target.h>

#include <bifrost/core/ops/spectrum/butterflies-inl.hpp>
#include <bifrost/core/ops/spectrum/woven-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace bifrost::detail::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

int lane_count() { return 0; }
constexpr void (*add_any)(const SpectrumTables&, const SpectrumInput&, float*, float*) = nullptr;

#else
namespace {

// A block of this many complex vectors is finished before the next is begun, inside the first-level
// cache.
constexpr Index leaf_length = 256;

HWY_INLINE const float* as_floats(const std::byte* bytes) {
  return reinterpret_cast<const float*>(bytes);
}

// What else may become of finished bins.

struct Keep {
  float* bins;
  HWY_INLINE void operator()(Index at, Complex x) const { store(x, bins + at * pitch); }
};

struct AddCross {
  const float* kept;
  float* sums;
  Index row;
  HWY_INLINE void operator()(Index at, Complex y) const {
    const Complex x = load(kept + at * pitch);
    AddPower{sums}(at, x);
    AddPower{sums + row}(at, y);
    float* re = sums + 2 * row + at * lanes;
    float* im = re + row;
    hn::Store(hn::MulAdd(x.re, y.re, hn::MulAdd(x.im, y.im, hn::Load(floats, re))), floats, re);
    hn::Store(hn::MulAdd(x.re, y.im, hn::NegMulAdd(x.im, y.re, hn::Load(floats, im))), floats, im);
  }
};

// What becomes of the bins of x, and of y.
template <Products products>
auto finishers(const SpectrumTables& tables, float* work, float* sums) {
  const Index row = tables.sums_length();
  if constexpr (products == Products::cross) {
    return std::pair(Keep{work}, AddCross{work, sums, row});
  } else {
    return std::pair(AddPower{sums}, AddPower{products == Products::each ? sums + row : sums});
  }
}

// If `read` gives both polarisations, y goes `y_offset` floats after x.
template <Index radix, class Read>
HWY_INLINE void first_pass(const Read& read, Index length, float* HWY_RESTRICT work,
                           Index y_offset) {
  const Index part = length / radix;
  for (Index i = 0; i < part; ++i) {
    dft<radix>([&](Index k) HWY_ATTR { return read(i + k * part); },
               [&](Index pol, Index k, Complex x)
                   HWY_ATTR { store(x, work + pol * y_offset + (i + k * part) * pitch); });
  }
}

template <Index length, SampleLayout layout, Products products>
void add_side_by_side(const SpectrumTables& tables, const SpectrumInput& input, float* work,
                      float* sums) {
  constexpr bool paired = layout == SampleLayout::ci8_pairs;
  std::array<Vector, paired ? length : 2 * length> words;
  const auto gather = [&](Index offset) HWY_ATTR {
    for (Index word = 0; word < std::ssize(words); word += 4) {
      const auto row = [&](Index lane) HWY_ATTR {
        return load_halves(as_floats(input.start[lane] + offset) + word,
                           as_floats(input.start[(lane + 4) % lanes] + offset) + word);
      };
      const auto columns = transpose4(row(0), row(1), row(2), row(3));
      unrolled<4>([&](Index k) HWY_ATTR { words[word + k] = columns[k]; });
    }
  };
  const auto read = [&](Index i) HWY_ATTR {
    if constexpr (paired) {
      return widen_pair(words[i]);
    } else {
      return Complex{words[2 * i], words[2 * i + 1]};
    }
  };
  const auto finish = finishers<products>(tables, work, sums);
  const Index y_offset = tables.work_length();

  for (Index done = 0; done < input.count; ++done) {
    unrolled<2>([&](auto pol) HWY_ATTR {
      if (pol >= input.npol) return;
      float* bins = work + pol * y_offset;
      if constexpr (pol == 0 || !paired) {
        gather(done * input.step + pol * input.pol_step);
        if constexpr (length == 8) {
          dft<8>(read, [&](auto held, Index k, Complex x) HWY_ATTR {
            std::get<decltype(pol)::value + decltype(held)::value>(finish)(k, x);
          });
        } else {
          first_pass<length == 32 ? 8 : 4>(read, length, bins, y_offset);
        }
      }
      if constexpr (length > 8) {
        if (length == 64) radix4_pass(bins, 4, 4, tables.block_twiddles.front().data());
        radix4_pass(bins, length / 4, 1, tables.block_twiddles.back().data());
        for (Index at = 0; at < length; ++at) std::get<pol>(finish)(at, load(bins + at * pitch));
      }
    });
  }
}

// Completes the bins of `count` positions with a transform across the lanes.
template <class Finish>
HWY_NOINLINE void join_lanes(const SpectrumTables& tables, const float* work, Index first,
                             Index count, Finish finish) {
  const float* factors =
      as_floats(tables.lane_twiddles.data()) + first / lanes * (lanes - 1) * pitch;
  for (Index at = first; at < first + count; at += lanes, factors += (lanes - 1) * pitch) {
    const float* square = work + at * pitch;
    const auto read = [&](Index lane) HWY_ATTR {
      const float* low = square + lane % 4 * pitch + lane / 4 * 4;
      const float* high = low + 4 * pitch;
      return Complex{load_halves(low, high), load_halves(low + lanes, high + lanes)};
    };
    const auto factor = [&](Index lane) HWY_ATTR { return load(factors + (lane - 1) * pitch); };
    const auto pair = [&](Index lane) HWY_ATTR {
      const Complex first_point = lane == 0 ? read(0) : mul(read(lane), factor(lane));
      return butterfly(first_point, read(lane + lanes / 2), factor(lane + lanes / 2));
    };
    dft_of_pairs<lanes>(pair, [&](Index, Index k, Complex bin) HWY_ATTR { finish(at + k, bin); });
  }
}

HWY_NOINLINE void radix4_passes(const SpectrumTables& tables, float* work, std::size_t pass,
                                Index block, Index nblock, Index length) {
  float* data = work + block * length * pitch;
  for (; length > 4; length /= 4, block *= 4, nblock *= 4, ++pass) {
    radix4_pass(data, nblock, length / 4, &tables.block_twiddles[pass][6 * block]);
  }
  last_radix4_pass(data, nblock, &tables.block_twiddles[pass][6 * block]);
}

// Finishes `nblock` blocks of `length` positions, depth first.
template <class Finish>
void finish_blocks(const SpectrumTables& tables, float* work, std::size_t pass, Index block,
                   Index nblock, Index length, const Finish& finish) {
  if (length <= leaf_length) {
    const Index together = std::min(nblock, leaf_length / length);
    for (Index first = block; first < block + nblock; first += together) {
      radix4_passes(tables, work, pass, first, together, length);
      join_lanes(tables, work, first * length, together * length, finish);
    }
    return;
  }
  for (Index each = block; each < block + nblock; ++each) {
    radix4_pass(work + each * length * pitch, 1, length / 4,
                &tables.block_twiddles[pass][6 * each]);
    finish_blocks(tables, work, pass + 1, 4 * each, 4, length / 4, finish);
  }
}

template <SampleLayout layout, Index radix>
HWY_NOINLINE void read_spread(const std::byte* samples, Index length, float* work, Index y_offset) {
  const float* words = as_floats(samples);
  const auto read = [&](Index i) HWY_ATTR {
    if constexpr (layout == SampleLayout::ci8_pairs) {
      return widen_pair(hn::LoadU(floats, words + i * lanes));
    } else {
      Complex x;
      hn::LoadInterleaved2(floats, words + i * pitch, x.re, x.im);
      return x;
    }
  };
  first_pass<radix>(read, length, work, y_offset);
}

template <SampleLayout layout, Products products>
void add_spread(const SpectrumTables& tables, const SpectrumInput& input, float* work,
                float* sums) {
  const Index length = tables.lane_length;
  const int radix = tables.first_radix;
  const auto read = radix == 8 ? read_spread<layout, 8> : read_spread<layout, 4>;
  const auto finish = finishers<products>(tables, work, sums);
  for (Index done = 0; done < input.count; ++done) {
    unrolled<2>([&](auto pol) HWY_ATTR {
      if (pol >= input.npol) return;
      float* bins = work + pol * tables.work_length();
      if (pol == 0 || layout != SampleLayout::ci8_pairs) {
        read(input.start[0] + done * input.step + pol * input.pol_step, length, bins,
             tables.work_length());
      }
      finish_blocks(tables, bins, 0, 0, radix, length / radix, std::get<pol>(finish));
    });
  }
}

template <SampleLayout layout, Products products>
auto kernel_for(Index length) {
  switch (length) {
    case 8: return add_side_by_side<8, layout, products>;
    case 16: return add_side_by_side<16, layout, products>;
    case 32: return add_side_by_side<32, layout, products>;
    case 64: return add_side_by_side<64, layout, products>;
    default: return add_spread<layout, products>;
  }
}

template <SampleLayout layout>
auto kernel_for(Index length, Products products) {
  switch (products) {
    case Products::total: return kernel_for<layout, Products::total>(length);
    case Products::each: return kernel_for<layout, Products::each>(length);
    default: return kernel_for<layout, Products::cross>(length);
  }
}

}  // namespace

int lane_count() { return lanes; }

void add_any(const SpectrumTables& tables, const SpectrumInput& input, float* work, float* sums) {
  if (lanes == 8 && tables.woven) return woven::add(tables, input, work, sums);
  const auto kernel = input.layout == SampleLayout::ci8_pairs
                          ? kernel_for<SampleLayout::ci8_pairs>(tables.length, input.products)
                          : kernel_for<SampleLayout::cf32_rows>(tables.length, input.products);
  kernel(tables, input, work, sums);
}

#endif

auto adder() { return +add_any; }

}  // namespace bifrost::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bifrost::detail {

HWY_EXPORT(lane_count);
HWY_EXPORT(adder);

int spectrum_lanes() { return HWY_DYNAMIC_DISPATCH(lane_count)(); }

void add_spectra(const SpectrumTables& tables, const SpectrumInput& input, float* work,
                 float* sums) {
  HWY_DYNAMIC_DISPATCH(adder)()(tables, input, work, sums);
}

void gather_bins(const SpectrumTables& tables, const float* sums, int lane, float scale,
                 bool overwrite, float* bins) {
  const std::int32_t* place = tables.place.data();
  const auto gather = [&](const auto& sum_at) {
    if (overwrite) {
      for (Index bin = 0; bin < tables.length; ++bin) bins[bin] = scale * sum_at(sums + place[bin]);
    } else {
      for (Index bin = 0; bin < tables.length; ++bin)
        bins[bin] += scale * sum_at(sums + place[bin]);
    }
  };
  if (lane >= 0) return gather([lane](const float* sum) { return sum[lane]; });
  if (tables.woven) return gather([](const float* sum) { return sum[0] + sum[4]; });
  gather([wide = tables.lanes == 8](const float* sum) {
    const auto four = [](const float* x) { return (x[0] + x[2]) + (x[1] + x[3]); };
    return wide ? four(sum) + four(sum + 4) : four(sum);
  });
}

}  // namespace bifrost::detail
#endif
