#pragma once

#include <bifrost/blocks/pipeline/block.hpp>

// The shared buffers of PSRDADA, which `dada_db` makes. A transfer is a sequence.
namespace bifrost {

struct ReadPsrdadaOptions {
  /// In hexadecimal, as for `dada_db -k`.
  std::string buffer_key = "dada";
  /// 0 chooses about a mebibyte.
  Index gulp_nframe = 0;
  std::optional<Space> space{};
  /// End after one transfer.
  bool single = false;
  /// As for DADA files.
  std::string order{};
  /// Turns the transfer's keys, which are texts, into a header, in place of our reading of them.
  std::function<Header(const Value::Map& keys)> header_callback{};
};

struct WritePsrdadaOptions {
  std::string buffer_key = "dada";
  /// 0 takes the stream's.
  Index gulp_nframe = 0;
  /// "TFP" or "TPF", in place of the stream's order.
  std::string order{};
};

std::unique_ptr<Block> psrdada_source(const ReadPsrdadaOptions& options);
std::unique_ptr<Block> psrdada_sink(const WritePsrdadaOptions& options);

}  // namespace bifrost
