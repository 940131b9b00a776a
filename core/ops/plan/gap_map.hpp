#pragma once

#include <bifrost/core/ops/plan/chain.hpp>
#include <bifrost/core/ops/plan/memory_source.hpp>

namespace bifrost::detail {

/// Knows what becomes of gaps in a plan of views, which is never run.
class GapMap {
 public:
  explicit GapMap(Plan plan)
      : unviewed_(Form::of_memory(plan.input().dtype, plan.input().shape())), views_(unviewed_) {
    views_.append(std::move(plan));
    views_.prepare({});
  }

  void apply(std::vector<Gap>& gaps) { views_.map_gaps(gaps); }

 private:
  MemorySource unviewed_;
  Chain views_;
};

}  // namespace bifrost::detail
