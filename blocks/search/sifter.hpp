#pragma once

#include <bifrost/blocks/search/pulse.hpp>
#include <bifrost/core/host/function_ref.hpp>

namespace bifrost::detail::search {

/// Makes one event of each pulse. From the brightest down, an event stands only if it would pass
/// the threshold without all that brighter pulses can have added where they cross its track.
class Sifter {
 public:
  Sifter(const Geometry& geometry, double threshold) : geometry_(geometry), threshold_(threshold) {}

  void add(Event event) { pending_.push_back(std::move(event)); }
  bool is_empty() const { return pending_.empty(); }

  struct Steps {
    /// Whether every event that could cross this one has been added.
    FunctionRef<bool(const Track&)> is_ripe;
    /// Gives it a pulse, and may refine it.
    FunctionRef<Event(const Event&)> measure;
    FunctionRef<void(const Event&)> accept;
  };
  /// For the next round, the pulses that another knows of count too.
  void heed(const Sifter& other);
  /// Decides the ripe events. Returns how many were dropped because `most_measured` had been.
  Index sift(const Steps& steps, Index most_measured);

  /// No event that is still to be decided begins before that time.
  void forget_before(double time);

 private:
  bool stands(const Event& event) const;
  double overlap_with(const Footprint& footprint, const Track& track) const;

  const Geometry& geometry_;
  double threshold_;
  std::vector<Event> pending_;
  std::vector<Footprint> accepted_;
  /// Of events that are not ripe, for one round.
  std::vector<Footprint> provisional_;
};

}  // namespace bifrost::detail::search
