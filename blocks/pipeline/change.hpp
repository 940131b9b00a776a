#pragma once

#include <bifrost/core/header/header.hpp>
#include <functional>

namespace bifrost {

/// New values for live parameters of one block. All are applied together, or none is.
struct ChangeRequest {
  std::string block{};
  Value::Map values{};
  /// If the block has begun no gulp by then, the change is withdrawn.
  double timeout_s = 10;
};

struct ChangeAnswer {
  enum class Outcome : std::uint8_t {
    applied,
    /// A name or a value is wrong. `error` says which.
    refused,
    /// No gulp came in time, or the block has ended.
    withdrawn,
  };

  Outcome outcome = Outcome::refused;
  std::string error{};
  /// The first frame with the new values, in the block's first input, or in a source's output.
  std::string sequence{};
  Index frame = 0;
  /// That frame's start in Unix seconds, if the stream has times.
  std::optional<Rational> time{};
  /// All of the block's live parameters, from then on.
  Value::Map values{};

  Value::Map to_map() const;
};

std::string_view to_string(ChangeAnswer::Outcome outcome);

using ChangeReply = std::function<void(const ChangeAnswer&)>;

namespace detail {

struct LiveParameter {
  std::string name;
  std::function<Value()> show;
  /// Reads a value. Each call of the result swaps that with the block's variable.
  std::function<std::function<void()>(const Value&)> read;
};

}  // namespace detail
}  // namespace bifrost
