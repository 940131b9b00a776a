#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <bifrost/python/bindings/memory.hpp>

// Blocks whose work is done by a driver in Python: see bifrost/_drivers.py.
namespace bifrost::python {

struct PythonBlockOptions {
  std::string type;
  /// Nothing for a source.
  std::optional<int> noutput;
  std::optional<Space> output_space;
  bool takes_device_memory = true;
  /// Whether the engine copies its gulps, for which it must not hold the GIL.
  bool has_copies = false;
};

/// What other threads can see of such a block.
class PythonCalls {
 public:
  virtual ~PythonCalls() = default;

  /// Odd while a call is under way.
  Index count() const { return count_; }
  virtual bool stop_requested() const = 0;

 protected:
  std::atomic<Index> count_ = 0;
};

std::unique_ptr<Block> python_block(nb::object driver, PythonBlockOptions options);

}  // namespace bifrost::python
