#include <bifrost/blocks/pipeline/run/ports.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <cstring>

namespace bifrost::detail {
namespace {

constexpr Index default_gulp_nbyte = 1 << 20;
constexpr Index default_buffer_factor = 3;
// With less than this, small gulps would have the two sides waking each other all the time.
constexpr Index least_default_buffer_nbyte = 256 << 10;

// A block for the host sees `cuda_host` even with no GPU, so that it behaves the same everywhere.
Space gulp_space(const Node& node, const Ring& ring) {
  const Space space = ring.options().space;
  return space == Space::cuda && !node.block->takes_device_memory() ? Space::cuda_host : space;
}

bool crosses_to_host(const Node& node, const Ring& ring) {
  if (node.block->takes_device_memory() || !on_gpu(ring.options().space)) return false;
  log(Severity::notice,
      fmt::format("{} works on the host, so each gulp of ring '{}' is copied for it", node.name,
                  ring.options().name));
  return true;
}

}  // namespace

FrameLayout::FrameLayout(const Header& header, Space space)
    : dtype_(header.dtype),
      space_(space),
      shape_(header.shape(1)),
      strides_(dense_strides(shape_)),
      frame_axis_(header.frame_axis()),
      frame_nbyte_(header.frame_nbit() / 8),
      nringlet_(header.nringlet()) {
  if (header.frame_nbit() % 8 != 0) {
    fail("a frame of {} has {} bits, but a ring needs whole bytes: use a wider type, or split_axis",
         header.summary(), header.frame_nbit());
  }
  for (int axis = 0; axis < frame_axis_; ++axis) strides_[axis] /= strides_[frame_axis_];
}

ArrayView FrameLayout::view(Rows rows, Index nframe) const {
  Shape shape = shape_;
  shape[frame_axis_] = nframe;
  Shape strides = strides_;
  for (int axis = 0; axis < frame_axis_; ++axis)
    strides[axis] *= rows.stride * 8 / dtype_.element_nbit();
  return {rows.data, dtype_, shape, strides, space_};
}

Input::Input(Node& owner, const Edge& edge, ReadGulp& gulp)
    : owner_(owner),
      edge_(edge),
      gulp_(gulp),
      space_(gulp_space(owner, ring())),
      out_of_reach_(crosses_to_host(owner, ring()) ||
                    (on_gpu(space_) && ring().options().gpu != owner.gpu)),
      reader_(ring(), Guarantee{owner.guaranteed()}) {
  gulp_.port_ = this;
  // A private copy of host memory has no events, so it must not pass for memory that has.
  if (!owner.guaranteed() && ring().options().space == Space::cuda_host) space_ = Space::system;
  const std::lock_guard lock(owner.graph->mutex);
  edge.reader_id = reader_.id();
}

Input::~Input() {
  const std::lock_guard lock(owner_.graph->mutex);
  edge_.reader_id = -1;
}

bool Input::open_next_sequence() {
  if (!reader_.open_next()) return false;
  owner_.counters.frames_lost.add(reader_.skipped_nframe());
  Plan plan(Header::from_json(reader_.sequence().header));
  edge_.add_views_to(plan);
  header_ = plan.header();
  header_.gulp_nframe = owner_.scope.gulp_nframe.value_or(std::max<Index>(1, header_.gulp_nframe));
  layout_ = FrameLayout(header_, space_);
  publish_header(edge_, header_);

  views_.emplace(std::move(plan));

  gulp_.header_ = &header_;
  gulp_.frame_axis_ = layout_.frame_axis();
  loss_counted_to_ = 0;
  return true;
}

void Input::close_sequence() {
  span_.release();
  reader_.close_sequence();
}

void Input::expect(Index nframe, Index overlap_nframe) {
  const Scope& scope = owner_.scope;
  const Index gulp_nbyte = checked_product(nframe, layout_.frame_nbyte());
  const Index overlap_nbyte = checked_product(overlap_nframe, layout_.frame_nbyte());
  RingSizes sizes{.span_nbyte = gulp_nbyte + overlap_nbyte};
  const Index larger_nbyte = std::max(gulp_nbyte, reader_.writer_sizes().span_nbyte);
  const std::optional<Index> factor =
      scope.buffer_factor
          ? scope.buffer_factor
          : owner_.block->usual_buffer_factor(checked_product(larger_nbyte, layout_.nringlet()));
  sizes.buffer_nbyte =
      overlap_nbyte + checked_product(factor.value_or(default_buffer_factor), larger_nbyte);
  if (scope.buffer_nframe) {
    sizes.buffer_nbyte = checked_product(*scope.buffer_nframe, layout_.frame_nbyte());
  } else if (!factor) {
    sizes.buffer_nbyte =
        std::max(sizes.buffer_nbyte, least_default_buffer_nbyte / layout_.nringlet());
  }
  sizes.buffer_nbyte =
      std::max(sizes.buffer_nbyte, scope.buffer_nbyte.value_or(0) / layout_.nringlet());
  reader_.expect(sizes, layout_.frame_nbyte());
}

void Input::collect_gaps(Range frames) {
  std::vector<Gap> found;
  span_.collect_gaps(found);
  if (found.empty()) return;
  views_->apply(found);
  for (const Gap& gap : found) append_gap(gulp_.gaps_, gap, layout_.frame_axis(), frames);
}

// The block works on a copy, which it can reach and in which no frame changes under it.
Rows Input::copy_what_survives(Index first_frame, Index nframe) {
  const Index frame_nbyte = layout_.frame_nbyte();
  const Index skipped = span_.skipped_nbyte();
  const Rows rows =
      private_copy_.rows(layout_.nringlet(), skipped + span_.size(), space_, owner_.gpu);
  // The gaps go first, because they are forgotten when their frames are overwritten.
  collect_gaps({first_frame, first_frame + nframe});
  if (owner_.guaranteed() && space_ == Space::cuda) {
    span_.queue_copy_to(rows.data, rows.stride);
    return rows;
  }
  const Index lost_nbyte = skipped + span_.copy_to(rows.data + skipped, rows.stride);
  const Index nlost = std::min(nframe, divide_up(lost_nbyte, frame_nbyte));
  if (nlost == 0) return rows;

  const ArrayView lost_frames = layout_.view(rows, nlost);
  fill_zero(lost_frames);
  const int axis = layout_.frame_axis();
  const Gap overrun{Box::whole(lost_frames.shape()).with(axis, first_frame, nlost)};
  for (const Gap& gap : std::exchange(gulp_.gaps_, {overrun})) {
    append_gap(gulp_.gaps_, gap, axis, {first_frame + nlost, first_frame + nframe});
  }
  const Index lost_to = std::max(loss_counted_to_, first_frame + nlost);
  owner_.counters.frames_lost.add(lost_to - std::max(loss_counted_to_, first_frame));
  loss_counted_to_ = lost_to;
  lost_ = nlost == nframe;
  return rows;
}

const ReadGulp& Input::acquire(Index first_frame, Index nframe) {
  const Index frame_nbyte = layout_.frame_nbyte();
  span_.release();
  span_ = reader_.acquire(checked_product(first_frame, frame_nbyte), nframe * frame_nbyte);
  const Index nbyte = span_.skipped_nbyte() + span_.size();
  if (nbyte < nframe * frame_nbyte) nframe = nbyte / frame_nbyte;
  gulp_.gaps_.clear();
  gulp_.first_frame_ = first_frame;
  lost_ = false;
  if ((owner_.guaranteed() && !out_of_reach_) || nframe == 0) {
    rows_ = {const_cast<std::byte*>(span_.data()), span_.stride()};
    collect_gaps({first_frame, first_frame + nframe});
  } else {
    rows_ = copy_what_survives(first_frame, nframe);
  }
  gulp_.nframe_ = nframe;
  gulp_.data_ = layout_.view(rows_, nframe).read_only();
  return gulp_;
}

const ReadGulp& Input::acquire_up_to(Index first_frame, Index nframe) {
  const Index frame_nbyte = layout_.frame_nbyte();
  span_.release();
  span_ = reader_.acquire(checked_product(first_frame, frame_nbyte), frame_nbyte);
  return acquire(first_frame,
                 std::clamp<Index>(reader_.available().end / frame_nbyte - first_frame, 1, nframe));
}

void Input::shorten(Index nframe) {
  gulp_.nframe_ = nframe;
  gulp_.data_ = layout_.view(rows_, nframe).read_only();
  for (const Gap& gap : std::exchange(gulp_.gaps_, {})) {
    append_gap(gulp_.gaps_, gap, layout_.frame_axis(), {0, gulp_.first_frame_ + nframe});
  }
}

void publish_header(const Edge& edge, const Header& header) {
  auto copy = std::make_shared<const Header>(header);
  const std::lock_guard lock(edge.from->graph->mutex);
  edge.header.swap(copy);
}

void publish_header(Node& node, int output, const Header& header) {
  auto copy = std::make_shared<const Header>(header);
  const std::lock_guard lock(node.graph->mutex);
  node.outputs[output].header.swap(copy);
}

Output::Output(Node& owner, int index, WriteGulp& gulp)
    : owner_(owner),
      index_(index),
      gulp_(gulp),
      space_(gulp_space(owner, owner.outputs[index].ring)),
      writer_(owner.outputs[index].ring) {
  gulp_.port_ = this;
  if (crosses_to_host(owner, owner.outputs[index].ring)) stage_.emplace();
}

void Output::complete_source_header(Header& header, const Node& source) {
  header.validate();
  const Index number = source.counters.nsequence.value();
  if (header.name.empty()) header.name = fmt::format("unnamed-sequence-{}", number);
  if (!header.time_tag) header.time_tag = number;
  if (header.gulp_nframe == 0) {
    header.gulp_nframe =
        std::max<Index>(1, 8 * default_gulp_nbyte / (header.frame_nbit() * header.nringlet()));
  }
  header.gulp_nframe = source.scope.gulp_nframe.value_or(header.gulp_nframe);
}

void Output::begin_sequence(Header header, Index span_nframe) {
  header_ = std::move(header);
  header_.validate();
  layout_ = FrameLayout(header_, space_);
  gulp_.header_ = &header_;
  gulp_.frame_axis_ = layout_.frame_axis();
  gulp_.first_frame_ = 0;
  publish_header(owner_, index_, header_);

  SequenceInfo info{.name = header_.name,
                    .time_tag = header_.time_tag,
                    .header = header_.to_json(),
                    .nringlet = layout_.nringlet(),
                    .frame_nbyte = layout_.frame_nbyte(),
                    .frame_axis = layout_.frame_axis()};
  const Axis& frames = header_.axes[info.frame_axis];
  if (frames.scale && is_time_unit(frames.unit)) info.clock = frames.scale_in("s");
  const Index span_nbyte = checked_product(span_nframe, info.frame_nbyte);
  const bool tapped = owner_.outputs[index_].tapped;
  writer_.begin_sequence(std::move(info),
                         {span_nbyte, span_nbyte * (tapped ? default_buffer_factor : 1)});
}

void Output::end_sequence() {
  span_.reset();
  writer_.end_sequence();
}

WriteGulp& Output::reserve(Index nframe) {
  span_.reset();
  const WriteSpan& span =
      span_.emplace(writer_.reserve(checked_product(nframe, layout_.frame_nbyte())));
  gulp_.data_ = layout_.view(
      stage_ ? stage_->reserve(layout_.nringlet(), span.size()) : Rows{span.data(), span.stride()},
      nframe);
  gulp_.nframe_ = gulp_.ncommit_ = nframe;
  gulp_.inherits_gaps_ = true;
  gulp_.gaps_.clear();
  gulp_.to_zero_.clear();
  return gulp_;
}

void Output::commit() {
  if (!span_) return;
  const int axis = layout_.frame_axis();
  for (const Box& box : gulp_.to_zero_) {
    fill_zero(
        gulp_.data_.window(box.with(axis, box.begin[axis] - gulp_.first_frame_, box.extent[axis])));
  }
  const Index nbyte = gulp_.ncommit_ * layout_.frame_nbyte();
  if (stage_) stage_->upload({span_->data(), span_->stride()}, nbyte);
  span_->commit(nbyte, gulp_.gaps_);
  gulp_.first_frame_ += gulp_.ncommit_;
  if (index_ == 0) owner_.counters.frames_out.add(gulp_.ncommit_);
  owner_.counters.bytes_out.add(nbyte * layout_.nringlet());
}

}  // namespace bifrost::detail
