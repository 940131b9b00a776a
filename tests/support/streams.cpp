#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/tests/support/streams.hpp>

namespace bifrost::test {
namespace {

std::vector<Gap> gaps_in(const Sequence& sequence, Range frames) {
  std::vector<Gap> gaps;
  for (const Gap& gap : sequence.gaps)
    detail::append_gap(gaps, gap, sequence.header.frame_axis(), frames);
  return gaps;
}

class ListSource final : public SourceBlock {
 public:
  ListSource(std::vector<Sequence> sequences, Space space)
      : sequences_(std::move(sequences)), space_(space) {}

  std::optional<Space> output_space() const override { return space_; }

  std::optional<Header> next_sequence() override {
    if (next_ == sequences_.size()) return std::nullopt;
    const Sequence& sequence = sequences_[next_++];
    data_ = to_array(sequence.data, sequence.header.dtype);
    return sequence.header;
  }

  Index on_data(WriteGulp& out) override {
    const int axis = out.header().frame_axis();
    const Range frames{out.first_frame(),
                       std::min(out.first_frame() + out.nframe(), data_.shape()[axis])};
    detail::strided_copy(data_.slice(axis, frames.begin, frames.end),
                         out.data().slice(axis, 0, frames.size()));
    for (const Gap& gap : gaps_in(sequences_[next_ - 1], frames)) out.flag(gap);
    return frames.size();
  }

 private:
  std::vector<Sequence> sequences_;
  Space space_;
  std::size_t next_ = 0;
  Array data_;
};

class MemoryRecording final : public Recording {
 public:
  MemoryRecording(const Sequence& sequence, const Shape& order)
      : sequence_(sequence), data_(to_array(sequence.data, sequence.header.dtype)), order_(order) {}

  const Header& header() const override { return sequence_.header; }
  Index nframe() const override { return data_.shape()[header().frame_axis()]; }
  Shape storage_order() const override {
    return order_.rank() > 0 ? order_ : Recording::storage_order();
  }
  void read(const Box& box, const ArrayView& out) const override {
    detail::strided_copy(data_.window(box), out);
  }
  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override {
    std::ranges::copy(gaps_in(sequence_, frames), std::back_inserter(gaps));
  }

 private:
  Sequence sequence_;
  Array data_;
  Shape order_;
};

}  // namespace

Tensor Sequence::missing() const {
  return {data.shape, [&](const Shape& at) {
            double share = 0;
            for (const Gap& gap : gaps) {
              bool inside = true;
              for (int axis = 0; inside && axis < at.rank(); ++axis) {
                inside = at[axis] >= gap.box.begin[axis] && at[axis] < gap.box.end(axis);
              }
              if (inside) share += gap.missing;
            }
            return std::min(share, 1.0);
          }};
}

Sequence counting(Index nframe, Index gulp_nframe, const std::string& name) {
  return {{.dtype = "i32", .axes = {{"time"}}, .name = name, .gulp_nframe = gulp_nframe},
          Tensor({nframe}, [](const Shape& at) { return static_cast<double>(at[0]); })};
}

Sequence random_sequence(Random& random, const Header& header, Index nframe) {
  const Shape shape = header.shape(nframe);
  Sequence result{header, random_tensor(random, header.dtype, shape)};
  for (Index first = pick(random, 0, nframe); first < nframe;) {
    Gap gap{Box::whole(shape), pick_one<double>(random, {1, 0.25})};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Index begin = axis == header.frame_axis() ? first : pick(random, 0, shape[axis] - 1);
      gap.box = gap.box.with(axis, begin, pick(random, 1, shape[axis] - begin));
    }
    result.gaps.push_back(gap);
    first = gap.box.end(header.frame_axis()) + pick(random, 0, 9);
  }
  const Tensor missing = result.missing();
  result.data =
      Tensor(shape, [&](const Shape& at) { return missing[at] == 1.0 ? 0 : result.data[at]; });
  return result;
}

std::string difference(const std::vector<Sequence>& actual, const std::vector<Sequence>& expected) {
  if (actual.size() != expected.size())
    return std::to_string(actual.size()) + " sequences, not " + std::to_string(expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    Header header = actual[i].header;
    header.gulp_nframe = expected[i].header.gulp_nframe;
    if (header != expected[i].header)
      return header.to_json() + " is not " + expected[i].header.to_json();
    if (const std::string fault = difference(actual[i].data, expected[i].data); !fault.empty())
      return "values: " + fault;
    if (const std::string fault = difference(actual[i].missing(), expected[i].missing());
        !fault.empty())
      return "gaps: " + fault;
  }
  return "";
}

Block& add_source(BlockChainer& chain, std::vector<Sequence> sequences, const Scope& scope,
                  Space space) {
  return chain.add(std::make_unique<ListSource>(std::move(sequences), space), scope);
}

Block& add_recording(BlockChainer& chain, const Sequence& sequence, const Shape& storage_order) {
  return chain.blocks.read_recording(std::make_unique<MemoryRecording>(sequence, storage_order));
}

void Collector::on_sequence(const Header& input) {
  sequences.push_back({input, {}});
  gulps_.clear();
}

void Collector::on_data(const ReadGulp& in) {
  gulps_.push_back(copy(in.data(), Space::system));
  gulp_sizes.push_back(in.nframe());
  std::ranges::copy(in.gaps(), std::back_inserter(sequences.back().gaps));
}

void Collector::on_sequence_end() {
  const Header& header = sequences.back().header;
  const int axis = header.frame_axis();
  Index nframe = 0;
  for (const Array& gulp : gulps_) nframe += gulp.shape()[axis];
  const Array all(header.dtype, header.shape(nframe));
  nframe = 0;
  for (const Array& gulp : gulps_) {
    detail::strided_copy(gulp, all.slice(axis, nframe, nframe + gulp.shape()[axis]));
    nframe += gulp.shape()[axis];
  }
  sequences.back().data = Tensor(all);
}

Sequence run_chain(const Sequence& input, const std::function<void(BlockChainer&)>& build) {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_source(chain, {input});
  build(chain);
  const Collector& collector = chain.add<Collector>();
  pipeline.run();
  return collector.sequences.at(0);
}

BlockStatus status_of(const Pipeline& pipeline, const std::string& block) {
  for (const BlockStatus& status : pipeline.status().blocks) {
    if (status.name == block) return status;
  }
  throw std::runtime_error("there is no block " + block);
}

}  // namespace bifrost::test
