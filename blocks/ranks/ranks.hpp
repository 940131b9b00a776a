#pragma once

#include <bifrost/blocks/pipeline/pipeline.hpp>

// A job of one pipeline on each MPI rank. A link joins the blocks, on any ranks, that give its
// name. docs/ranks.md has the rules.
namespace bifrost {

// The first call starts MPI. Without a launcher, the process is the only rank.
int this_rank();
int rank_count();

/// Makes it stop, fail and end together with the pipelines of the other ranks. A block with a link
/// does that by itself.
void join_job(Pipeline& pipeline);

/// What `run` throws when another rank has failed.
class RankError : public Error {
 public:
  using Error::Error;
};

struct SendOptions {
  std::string link{};
};

struct ScatterOptions {
  std::string link{};
  AxisRef axis = "freq";
};

struct ReceiveOptions {
  std::string link{};
  std::optional<Space> space{};
};

struct GatherOptions {
  std::string link{};
  AxisRef axis = "freq";
  /// How long to wait for a rank while others have data. By default for ever.
  std::optional<double> timeout_s{};
  std::optional<Space> space{};
};

struct CornerTurnOptions {
  /// Each rank ends with a part of this axis,
  AxisRef split = "freq";
  /// and with all ranks' parts of this.
  AxisRef join = "station";
  std::string link = "corner_turn";
  std::optional<double> timeout_s{};
  std::optional<Space> space{};
};

std::unique_ptr<Block> send_block(const SendOptions& options);
std::unique_ptr<Block> scatter_block(const ScatterOptions& options);
std::unique_ptr<Block> receive_block(const ReceiveOptions& options);
std::unique_ptr<Block> gather_block(const GatherOptions& options);
std::unique_ptr<Block> corner_turn_block(const CornerTurnOptions& options);

}  // namespace bifrost
