#include <fmt/format.h>

#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/reference.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <numeric>

namespace bifrost::test {
namespace {

/// A random chain of blocks and views, with what the definitions say it must give.
class RandomChain {
 public:
  explicit RandomChain(Random& random) : random_(random) {
    make_input();
    for (Index i = pick(random, 1, 7); i > 0; --i) add_step();
  }

  void build(BlockChainer& chain) const {
    for (const auto& step : steps_) step(chain);
  }

  Sequence input;
  Tensor expected;
  /// The share of lost samples behind each expected value.
  Tensor missing;
  DType dtype;
  std::string story;

 private:
  using Step = std::function<void(BlockChainer&)>;
  using Effect = std::function<Tensor(const Tensor&)>;

  int rank() const { return expected.shape.rank(); }
  int any_axis() { return static_cast<int>(pick(random_, 0, rank() - 1)); }
  Index length(int axis) const { return expected.shape[axis]; }
  Scope any_scope() {
    return {.gulp_nframe =
                pick(random_, 0, 3) == 0 ? std::optional(pick(random_, 1, 9)) : std::nullopt};
  }
  Index divisor_of(int axis) {
    if (axis == frame_axis_) return pick_one<Index>(random_, {1, 2, 3, 5, 8, 16, 40});
    Index divisor = pick(random_, 1, length(axis));
    while (length(axis) % divisor != 0) ++divisor;
    return divisor;
  }

  void make_input() {
    dtype = pick_one<DType>(random_, {"ci8", "ci8", "ci4", "cf32", "i16", "f32"});
    Shape shape;
    for (Index i = pick(random_, 1, 4); i > 0; --i)
      shape.push_back(pick_one<Index>(random_, {1, 2, 2, 3, 6, 8, 16, 64}));
    frame_axis_ =
        pick(random_, 0, 3) == 0 ? static_cast<int>(pick(random_, 0, shape.rank() - 1)) : 0;
    shape[frame_axis_] = 1;
    while (shape.product() > 4096) *std::ranges::max_element(shape) /= 2;
    const Index budget = pick(random_, 0, 9) == 0 ? 200'000 : 6000;
    shape[frame_axis_] = pick(random_, 0, std::clamp<Index>(budget / shape.product(), 4, 700));
    input.header = {.dtype = dtype, .gulp_nframe = pick(random_, 1, 50)};
    for (const Index each : shape) input.header.axes.push_back({.length = each});
    input.header.axes[frame_axis_].length = streamed;
    input.data = random_tensor(random_, dtype, shape);
    for (Index frame = pick(random_, 0, 2 * shape[frame_axis_]); frame < shape[frame_axis_];
         frame += pick(random_, 4, 300)) {
      const int axis = static_cast<int>(pick(random_, 0, shape.rank() - 1));
      const Box box = Box::whole(shape).with(axis, pick(random_, 0, shape[axis] - 1), 1);
      input.gaps.push_back({box.with(frame_axis_, frame,
                                     std::min(pick(random_, 1, 4), shape[frame_axis_] - frame))});
    }
    missing = input.missing();
    expected = input.data =
        Tensor(shape, [&](const Shape& at) { return input.data[at] * (1.0 - missing[at]); });
    story = fmt::format("{} x {}", input.header.summary(), shape[frame_axis_]);
  }

  void add(const std::string& name, Step step, const Effect& on_values,
           const Effect& on_missing = {}) {
    story += " > " + name;
    steps_.push_back(std::move(step));
    expected = on_values(expected);
    missing = on_missing ? on_missing(missing) : on_values(missing);
  }

  // Each output along the axis depends on all the inputs along it.
  Effect spread_over(int axis) const {
    return [this, axis](const Tensor& shares) {
      const Tensor mean = reference::reduce(shares, axis, shares.shape[axis], "mean");
      return Tensor(expected.shape, [&](const Shape& at) { return mean.at(at, axis, 0); });
    };
  }

  void add_transpose() {
    Shape order = expected.shape;
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random_);
    std::vector<AxisRef> axes;
    for (const Index axis : order) axes.emplace_back(static_cast<int>(axis));
    frame_axis_ = static_cast<int>(std::ranges::find(order, frame_axis_) - order.begin());
    add(
        "transpose" + order.to_string(),
        [axes, scope = any_scope()](BlockChainer& c) { c.blocks.transpose(axes, scope); },
        [&](const Tensor& t) { return reference::transpose(t, order); });
  }

  void add_slice(int axis) {
    const Index begin = pick(random_, 0, axis == frame_axis_ ? 9 : length(axis) - 1);
    const Index end =
        pick(random_, begin + 1, axis == frame_axis_ ? begin + 2 * length(axis) + 1 : length(axis));
    const SliceOptions options{axis, begin, end, pick_one<Index>(random_, {1, 1, 2, 3})};
    add(
        fmt::format("slice({}, {}:{}:{})", axis, begin, end, options.step),
        [options, scope = any_scope()](BlockChainer& c) { c.blocks.slice(options, scope); },
        [&](const Tensor& t) { return reference::slice(t, axis, begin, end, options.step); });
  }

  void add_split(int axis, Index n) {
    if (rank() > 5) return;
    if (axis < frame_axis_) ++frame_axis_;
    left_over_ = left_over_ || length(axis) % n != 0;
    add(
        fmt::format("split({}, {})", axis, n),
        [=](BlockChainer& c) { c.views.split_axis(axis, n); },
        [&](const Tensor& t) { return reference::split(t, axis, n); });
  }

  void add_merge(int axis) {
    if (axis + 1 == rank() || axis + 1 == frame_axis_) return;
    if (axis < frame_axis_) --frame_axis_;
    // Views in a row act as one, so only a block in between drops what a split left over.
    if (axis == frame_axis_ && std::exchange(left_over_, false)) {
      add("copy", [](BlockChainer& c) { c.blocks.copy(); }, [](const Tensor& t) { return t; });
    }
    add(
        fmt::format("merge({})", axis),
        [=](BlockChainer& c) { c.views.merge_axes(axis, axis + 1); },
        [&](const Tensor& t) { return reference::merge(t, axis); });
  }

  void add_or_delete_unit_axis(int axis) {
    const bool remove = length(axis) == 1 && axis != frame_axis_;
    if (!remove && rank() > 5) return;
    if (axis <= frame_axis_) frame_axis_ += remove ? -1 : 1;
    add(
        fmt::format("{}({})", remove ? "delete" : "add", axis),
        [=](BlockChainer& c) { remove ? c.views.delete_axis(axis) : c.views.add_axis(axis); },
        [&](Tensor t) {
          remove ? t.shape.erase(axis) : t.shape.insert(axis, 1);
          return t;
        });
  }

  void add_reordering(int axis) {
    const bool shift = pick(random_, 0, 1) == 1;
    add(
        fmt::format("{}({})", shift ? "fftshift" : "reverse", axis),
        [=](BlockChainer& c) { shift ? c.blocks.fftshift({{axis}}) : c.blocks.reverse({axis}); },
        [&](const Tensor& t) {
          return shift ? reference::fftshift(t, axis) : reference::reverse(t, axis);
        });
  }

  void add_fft(int axis) {
    if (length(axis) > 256 || (!dtype.is_floating() && dtype.component_nbit() > 16)) return;
    const FftOptions options{.axes = {axis},
                             .apply_fftshift = dtype.is_complex() && pick(random_, 0, 1) == 1};
    const auto transform = [&](const Tensor& t) {
      const Tensor all = reference::dft(reference::to_unity(t, dtype), axis);
      if (!dtype.is_complex()) return reference::slice(all, axis, 0, t.shape[axis] / 2 + 1);
      return options.apply_fftshift ? reference::fftshift(all, axis) : all;
    };
    add(
        fmt::format("fft({})", axis),
        [options, scope = any_scope()](BlockChainer& c) { c.blocks.fft(options, scope); },
        transform, spread_over(axis));
    dtype = "cf32";
  }

  void add_detect() {
    if (!dtype.is_complex() || std::exchange(detected_, true)) return;
    int axis = 0;
    while (axis < rank() - 1 && (length(axis) != 2 || axis == frame_axis_)) ++axis;
    const bool paired = length(axis) == 2 && axis != frame_axis_;
    const auto mode =
        paired ? pick_one<std::string>(random_, {"scalar", "stokes_i", "stokes", "coherence"})
               : "scalar";
    add(
        fmt::format("detect({}, {})", mode, axis),
        [=](BlockChainer& c) { c.blocks.detect(mode, axis); },
        [&](const Tensor& t) { return reference::detect(t, mode, axis); },
        mode == "scalar" ? [](const Tensor& shares) { return shares; } : spread_over(axis));
    dtype = "f32";
  }

  void add_reduce(int axis) {
    const Index factor = divisor_of(axis);
    const auto op = pick_one<std::string>(
        random_, {"sum", "sum", "mean", dtype.is_complex() ? "stderr" : "max"});
    add(
        fmt::format("reduce({}, {}, {})", axis, factor, op),
        [=, scope = any_scope()](BlockChainer& c) { c.blocks.reduce({axis, factor, op}, scope); },
        [&](const Tensor& t) { return reference::reduce(t, axis, factor, op); },
        [&](const Tensor& t) { return reference::reduce(t, axis, factor, "mean"); });
    dtype = dtype.as_floating();
  }

  // A block that fusion cannot cross.
  void add_user_block() {
    const bool on_device = pick(random_, 0, 1) == 1;
    const auto work = [](const ReadGulp& in, WriteGulp& out) { copy(in.data(), out.data()); };
    add(
        on_device ? "user on the device" : "user",
        [=, scope = any_scope()](BlockChainer& c) {
          on_device ? c.device_transform(work, scope) : c.transform(work, scope);
        },
        [](const Tensor& t) { return t; });
  }

  void add_move() {
    const auto space =
        pick_one<Space>(random_, {Space::cuda, Space::cuda, Space::cuda_host, Space::system});
    Scope scope = any_scope();
    scope.gpu = static_cast<int>(pick(random_, 0, 1)) % std::max(1, gpu_count());
    add(
        fmt::format("copy({}, GPU {})", to_string(space), *scope.gpu),
        [=](BlockChainer& c) { c.blocks.copy(space, scope); }, [](const Tensor& t) { return t; });
  }

  void add_map() {
    if (!dtype.is_floating() || !has_host_compiler()) return;
    add(
        "map", [scope = any_scope()](BlockChainer& c) { c.blocks.map("out = in / -2", {}, scope); },
        [](const Tensor& t) { return reference::map(t, [](Number x) { return x / -2.0; }); },
        [](const Tensor& shares) { return shares; });
  }

  // The run that fusion rewrites, often with something in between.
  void add_spectrum(int axis) {
    if (axis == frame_axis_) {
      add_split(axis, pick_one<Index>(random_, {8, 16, 64}));
      if (++axis == rank()) return;
    }
    add_fft(axis);
    if (pick(random_, 0, 2) == 0) add_step();
    add_detect();
    if (pick(random_, 0, 2) == 0) add_step();
    add_reduce(pick(random_, 0, 1) == 0 ? frame_axis_ : any_axis());
  }

  void add_step() {
    const int axis = any_axis();
    switch (pick(random_, 0, 14)) {
      case 0: return add_transpose();
      case 1: return add_slice(axis);
      case 2: return add_split(axis, divisor_of(axis));
      case 3: return add_merge(axis);
      case 4: return add_or_delete_unit_axis(axis);
      case 5: return axis == frame_axis_ ? add_merge(axis) : add_reordering(axis);
      case 6: return axis == frame_axis_ ? add_transpose() : add_fft(axis);
      case 7: return add_detect();
      case 8: return add_reduce(axis);
      case 9: return add_user_block();
      case 10:
      case 11: return add_move();
      case 12: return add_map();
      default: return add_spectrum(axis);
    }
  }

  Random& random_;
  int frame_axis_ = 0;
  bool detected_ = false;
  bool left_over_ = false;
  std::vector<Step> steps_;
};

// Once `stop_after` gulps have reached a sink, the pipeline is asked to drain.
std::vector<Sequence> run(const RandomChain& recipe, Random& random, bool fuse,
                          Index stop_after = -1) {
  Pipeline pipeline({.nthread = static_cast<int>(pick(random, 1, 3)),
                     .ring_storage = pick_one<RingStorage>(
                         random, {RingStorage::automatic, RingStorage::ghost})});
  const auto scope = pipeline.scope({.buffer_factor = pick(random, 1, 3), .fuse = fuse});
  BlockChainer chain(pipeline);
  if (pick(random, 0, 1) == 0) {
    add_source(chain, {recipe.input}, {.gulp_nframe = pick(random, 1, 60)},
               pick_one<Space>(random, {Space::cuda, Space::cuda_host}));
  } else {
    Shape order = recipe.input.data.shape;
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    add_recording(chain, recipe.input, order);
  }
  if (pick(random, 0, 3) > 0) chain.blocks.copy(Space::cuda);
  if (stop_after >= 0) {
    chain.sink([&, count = Index{0}](const ReadGulp&) mutable {
      if (count++ == stop_after) pipeline.shutdown();
    });
  }
  recipe.build(chain);
  std::vector<const Collector*> collectors(pick(random, 1, 2));
  for (const Collector*& collector : collectors) collector = &chain.add<Collector>();
  pipeline.run();
  std::vector<Sequence> results;
  results.reserve(collectors.size());
  for (const Collector* collector : collectors) results.push_back(collector->sequences.at(0));
  return results;
}

// Rounding errors are relative to the largest value anywhere on the way, which a slice may drop.
constexpr double tolerance = 2e-3;

TEST(ChainProperties, FusedAndUnfusedChainsGiveWhatTheDefinitionsDo) {
  for_random_cases([](Random& random) {
    const RandomChain recipe(random);
    std::optional<Header> first_header;
    for (const bool fuse : {true, false}) {
      for (Sequence& result : run(recipe, random, fuse)) {
        std::string complaint = difference(result.data, recipe.expected, tolerance);
        if (complaint.empty()) complaint = difference(result.missing(), recipe.missing, 1e-9);
        result.header.gulp_nframe = 0;
        if (!first_header) first_header = result.header;
        if (result.header != first_header || result.header.dtype != recipe.dtype)
          complaint += " headers differ";
        if (!complaint.empty())
          return fmt::format("{}, fuse={}: {}", recipe.story, fuse, complaint);
      }
    }
    return std::string();
  });
}

TEST(ChainProperties, AChainThatIsStoppedGivesTheStartOfItsResult) {
  for_random_cases([](Random& random) {
    const RandomChain recipe(random);
    for (Sequence& result : run(recipe, random, pick(random, 0, 1) == 1, pick(random, 0, 5))) {
      const int axis = result.header.frame_axis();
      const Index nframe = result.data.shape[axis];
      // What did not come counts as right, so that the scale of the values stays the same.
      const Tensor padded(recipe.expected.shape, [&](const Shape& at) {
        return at[axis] < nframe ? result.data[at] : recipe.expected[at];
      });
      std::string complaint = difference(padded, recipe.expected, tolerance);
      if (nframe > recipe.expected.shape[axis]) complaint = "too many frames";
      if (!complaint.empty()) return fmt::format("{}: {}", recipe.story, complaint);
    }
    return std::string();
  });
}

}  // namespace
}  // namespace bifrost::test
