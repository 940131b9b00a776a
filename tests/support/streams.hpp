#pragma once

#include <bifrost/tests/support/tensor.hpp>

// A harness that puts blocks between a source of given data and a collector.
namespace bifrost::test {

struct Sequence {
  Header header;
  Tensor data;
  std::vector<Gap> gaps{};

  /// For each element, the share of its samples that were lost.
  Tensor missing() const;
};

/// A sequence of [time] whose frames hold their own numbers, as i32.
Sequence counting(Index nframe, Index gulp_nframe, const std::string& name = "");

inline Space ring_space(Random& random) {
  return pick_one<Space>(random, {Space::system, Space::system, Space::cuda, Space::cuda_host});
}

/// Any values, with a few gaps, some of them whole.
Sequence random_sequence(Random& random, const Header& header, Index nframe);

/// Describes the first way in which values, gaps or headers differ, apart from the gulp.
std::string difference(const std::vector<Sequence>& actual, const std::vector<Sequence>& expected);

/// Gives the sequences gulp by gulp. What follows works on a GPU, if the tests are run on one.
Block& add_source(BlockChainer& chain, std::vector<Sequence> sequences, const Scope& scope = {},
                  Space space = Space::cuda);
/// Gives one as a recording, with which operations can fuse.
Block& add_recording(BlockChainer& chain, const Sequence& sequence,
                     const Shape& storage_order = {});

class Collector : public SinkBlock {
 public:
  void on_sequence(const Header& input) override;
  void on_data(const ReadGulp& in) override;
  void on_lost_data(const ReadGulp& in) override { on_data(in); }
  void on_sequence_end() override;

  std::vector<Sequence> sequences;
  std::vector<Index> gulp_sizes;

 private:
  std::vector<Array> gulps_;
};

/// Runs what `build` adds between a source and a collector.
Sequence run_chain(const Sequence& input, const std::function<void(BlockChainer&)>& build);

BlockStatus status_of(const Pipeline& pipeline, const std::string& block);

}  // namespace bifrost::test
