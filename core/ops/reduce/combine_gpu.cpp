#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/reduce/combine_gpu.hpp>
#include <bit>
#include <numeric>

namespace bifrost::detail {
namespace {

constexpr int output = 0;
constexpr int input = 1;
constexpr Index warp = 32;

// About what the largest GPUs keep in flight.
constexpr Index wanted_nthread = Index{1} << 18;
// With fewer steps the parts would cost more to combine than to make. With more, rounding errors
// would build up.
constexpr Index fewest_steps = 16;
constexpr Index most_steps = 1024;

Index part_length(Index nitem, Index group, const Appetite& appetite) {
  const Index nstep = divide_up(group, appetite.members_per_step);
  const Index to_fill = divide_up(wanted_nthread, nitem * appetite.threads_per_item);
  const Index npart =
      std::max(divide_up(nstep, most_steps), std::min(to_fill, nstep / fewest_steps));
  return divide_up(nstep, npart) * appetite.members_per_step;
}

// Whether the threads of a warp read closer together within one group than across several.
bool suits_teams(const ArrayView& in, const ArrayView& out, const Combination& combination) {
  if (combination.group == 1) return false;
  const Index member_stride = std::abs(in.strides()[combination.axis]);
  Index run = 1;
  for (int axis = 0; axis < in.rank(); ++axis) {
    if (axis != combination.pol_axis && std::abs(in.strides()[axis]) < member_stride) {
      run *= out.shape()[axis];
    }
  }
  return run * in.dtype().element_nbit() < Index{8} * 32;
}

/// The constants of the kernel that depend on how its arrays lie.
struct Access {
  Index width = 1;
  bool across = false;
  bool paired = false;
  bool bundled = false;
};

class AccessChooser {
 public:
  AccessChooser(const ArrayView& in, const ArrayView& out, const Combination& combination,
                const gpu::CombineArguments& arguments)
      : in_(in),
        out_(out),
        arguments_(arguments),
        nproduct_(combination.pol_axis < 0 ? 1 : out.shape()[combination.pol_axis]) {}

  static Index widest(DType dtype, Index step) {
    constexpr Index most_in_registers = 8;
    return std::clamp<Index>(LoopNest::widest_nbit / (dtype.element_nbit() * step), 1,
                             most_in_registers);
  }

  /// For threads that each make neighbouring results.
  Access across(const LoopNest& loops) const {
    const bool paired = arguments_.pol_stride == 1;
    const bool bundled = arguments_.product_stride == 1 && nproduct_ > 1;
    const Index out_step = bundled ? nproduct_ : 1;
    const Index width =
        std::min(widest(in_.dtype(), paired ? 2 : 1), widest(out_.dtype(), out_step));
    const bool fits =
        with_loops(loops, input, {arguments_.member_stride, paired ? 0 : arguments_.pol_stride})
            .can_widen(input, in_, width, paired ? 2 : 1) &&
        with_loops(loops, output, {bundled ? 0 : arguments_.product_stride})
            .can_widen(output, out_, width, out_step);
    return fits && (width > 1 || paired || bundled) ? Access{width, true, paired, bundled}
                                                    : Access{};
  }

  /// For teams that share a group.
  Access along(const LoopNest& loops) const {
    const bool paired = arguments_.pol_stride == 1;
    const Index width = widest(in_.dtype(), paired ? 2 : 1);
    LoopNest members({arguments_.group}, {{0}, {arguments_.member_stride}});
    for (int level = 0; level < loops.nloop(); ++level) members.add(loops[level]);
    const bool fits = with_loops(members, input, {paired ? 0 : arguments_.pol_stride})
                          .can_widen(input, in_, width, paired ? 2 : 1);
    return fits ? Access{width, false, paired} : Access{};
  }

 private:
  // The kernel's own loops must keep the alignment too. One stride can stand for them all.
  static LoopNest with_loops(LoopNest loops, int operand, std::initializer_list<Index> strides) {
    LoopNest::Loop loop{2, {}};
    for (const Index stride : strides)
      loop.strides[operand] = std::gcd(loop.strides[operand], stride);
    loops.add(loop);
    return loops;
  }

  const ArrayView& in_;
  const ArrayView& out_;
  const gpu::CombineArguments& arguments_;
  Index nproduct_;
};

}  // namespace

void combine_in_parts(const ArrayView& in, const ArrayView& out, const Combination& combination,
                      const Appetite& appetite, CombineLaunch launch) {
  const int axis = combination.axis;
  const int pol_axis = combination.pol_axis;
  Shape items = out.shape();
  for (const int whole : {pol_axis, appetite.whole_axis}) {
    if (whole >= 0) items[whole] = 1;
  }
  const Index part = part_length(items.product(), combination.group, appetite);
  const Index npart = divide_up(combination.group, part);

  Scratch scratch(Space::cuda);
  ArrayView results = out;
  if (npart > 1) {
    Shape shape = out.shape();
    shape[axis] *= npart;
    results = scratch.array(out.dtype(), shape, with_slowest(descending_order(in.strides()), axis));
  }
  Shape out_strides = results.strides();
  Shape in_strides = in.strides();
  const Index member_stride = combination.group > 1 ? in.strides()[axis] : 0;
  if (axis >= 0) {
    out_strides[axis] *= npart;
    in_strides[axis] *= combination.group;
  }
  LoopNest loops(items, {out_strides, in_strides});
  if (npart > 1) loops.add({npart, {results.strides()[axis], part * member_stride, part}});

  const bool has_products = pol_axis >= 0 && out.shape()[pol_axis] > 1;
  gpu::CombineArguments arguments{.nest = {},
                                  .group = combination.group,
                                  .part = part,
                                  .member_stride = member_stride,
                                  .pol_stride = pol_axis < 0 ? 0 : in.strides()[pol_axis],
                                  .product_stride = has_products ? results.strides()[pol_axis] : 0,
                                  .team_shift = 0,
                                  .overwrite = npart > 1 || combination.overwrite,
                                  .divisor = npart > 1 ? 1 : combination.divisor};
  launch(loops, results, arguments);
  if (npart == 1) return;
  combine_on_gpu(results, out,
                 {.axis = axis,
                  .group = npart,
                  .how = combination.how,
                  .overwrite = combination.overwrite,
                  .divisor = combination.divisor});
}

void combine_on_gpu(const ArrayView& in, const ArrayView& out, const Combination& combination) {
  const bool in_teams = suits_teams(in, out, combination);
  const Index widest = AccessChooser::widest(in.dtype(), 1);
  // Each thread of a team should have a few loads in flight.
  const auto nload = static_cast<std::uint64_t>(combination.group / widest / 2);
  const Index team =
      in_teams ? std::clamp<Index>(static_cast<Index>(std::bit_floor(nload)), 1, warp) : 1;
  const Appetite appetite{.threads_per_item = team,
                          .members_per_step = in_teams ? team * widest : 1};

  const auto launch = [&](LoopNest& loops, const ArrayView& results,
                          gpu::CombineArguments& arguments) {
    loops.follow(combination.group > 1 ? input : output);
    const AccessChooser chooser(in, results, combination, arguments);
    const Access access = in_teams ? chooser.along(loops) : chooser.across(loops);
    if (access.across) loops.widen(access.width);
    arguments.nest = loops.for_gpu<3>({results, in});
    arguments.team_shift = std::countr_zero(static_cast<std::uint64_t>(team));
    cuda::Program("core/ops/reduce/combine.cu",
                  {{"FROM", kernel_type(in.dtype())},
                   {"TO", kernel_type(out.dtype())},
                   {"MODE", combination.detection ? static_cast<int>(*combination.detection) : -1},
                   {"HOW", static_cast<int>(combination.how)},
                   {"WIDTH", access.width},
                   {"ACROSS", access.across},
                   {"PAIRED", access.paired},
                   {"BUNDLED", access.bundled}})
        .launch("combine",
                {divide_up(loops.nitem() * team, gpu::block_nthread), gpu::block_nthread},
                &arguments);
  };
  combine_in_parts(in, out, combination, appetite, launch);
}

}  // namespace bifrost::detail
