#pragma once

#include <bifrost/core/array/shape.hpp>
#include <cstddef>
#include <memory>

namespace bifrost::detail {

/// Out-of-place FFTW transforms of several dense arrays, the same for float and double.
class FftwPlan {
 public:
  enum class Kind : std::uint8_t { forward, inverse, real_to_complex, complex_to_real };
  /// Arrays must start at a multiple of this.
  static constexpr Index alignment = 16;

  struct Problem {
    Kind kind = Kind::forward;
    bool double_precision = false;
    /// For real transforms, those of the real side.
    Shape lengths{};
    Index count = 1;
    /// The bytes from one array to the next.
    Index in_nbyte = 0;
    Index out_nbyte = 0;
    /// Whether to time candidates, which the wisdom file then remembers.
    bool measure = true;
  };

  FftwPlan() = default;
  explicit FftwPlan(const Problem& problem);

  /// Safe from several threads. A complex-to-real transform destroys its input.
  void execute(std::byte* in, std::byte* out) const { execute_(plan_.get(), in, out); }

 private:
  std::shared_ptr<void> plan_;
  void (*execute_)(void* plan, std::byte* in, std::byte* out) = nullptr;
};

}  // namespace bifrost::detail
