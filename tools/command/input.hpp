#pragma once

#include <bifrost/core/header/keys.hpp>
#include <bifrost/tools/command/commands.hpp>
#include <bifrost/tools/command/route.hpp>

namespace bifrost::command {

/// Input files, seen as one sample a frame, with time first.
struct Input {
  explicit Input(const InputArguments& arguments, bool unpack = true);

  const Header& samples() const { return route.header(); }
  double duration_s() const;
  bool holds_voltages() const {
    return samples().dtype.is_complex() || detail::holds_real_voltages(samples());
  }

  /// Makes polarisations or channels of VDIF's threads, and a channel of a single tuning.
  void name_sky_axes();
  /// Turns offset-binary codes into voltages.
  void decode_levels();
  /// Those two, for a command that works on one band of the sky. Throws for visibilities.
  void prepare_for_processing();

  std::unique_ptr<FileRecording> recording;
  std::string name;
  /// From what the recording gives to the samples.
  Route route;
  /// If it is growing, those that it has so far.
  Index nsample = 0;
  bool is_growing = false;
  /// How many samples one frame of the recording has, if it has several.
  std::optional<Index> block_nsample;

 private:
  void select(const std::string& text);
  void merge_threads();

  std::string thread_axis_;
  /// What --select has cut off.
  Index nthread_skipped_ = 0;
  bool has_part_of_band_ = false;
};

/// "FIRST:END", of which either may be left out. Throws, naming the option, if it is anything else.
SliceOptions parse_range(std::string_view option, const std::string& text);

}  // namespace bifrost::command
