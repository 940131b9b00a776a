#include <bifrost/blocks/pipeline/run/changes.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {

std::string_view to_string(ChangeAnswer::Outcome outcome) {
  constexpr std::array<std::string_view, 3> names{"applied", "refused", "withdrawn"};
  return names.at(static_cast<std::size_t>(outcome));
}

Value::Map ChangeAnswer::to_map() const {
  Value::Map map{{"outcome", to_string(outcome)}};
  if (outcome != Outcome::applied) {
    map["error"] = error;
    return map;
  }
  map.insert({{"sequence", sequence}, {"frame", frame}, {"values", values}});
  if (time) detail::put_time(map, "time", *time);
  return map;
}

namespace detail {
namespace {

using ChangeOutcome = ChangeAnswer::Outcome;
constexpr auto end_of_time = std::chrono::steady_clock::time_point::max();
constexpr std::size_t most_waiting_changes = 64;

void send_answer(const ChangeReply& reply, const ChangeAnswer& answer) noexcept {
  try {
    if (reply) reply(answer);
  } catch (const std::exception& error) {
    warn("the reply to a change failed: {}", error.what());
  }
}

}  // namespace

void Changes::attach(Block& block) {
  const std::lock_guard lock(mutex_);
  block_ = &block;
  values_ = show();
}

Value::Map Changes::show() const {
  Value::Map shown;
  for (const LiveParameter& parameter : block_->live_) shown[parameter.name] = parameter.show();
  return shown;
}

Value::Map Changes::values() const {
  const std::lock_guard lock(mutex_);
  return values_;
}

Changes::Pending Changes::read(const ChangeRequest& request) const {
  if (!is_possible()) fail("{} has no live parameters", block_->name());
  if (request.values.empty()) fail("the change has no values");
  if (!(request.timeout_s > 0 && request.timeout_s <= 1e6))
    fail("timeout_s is {}, but must be above 0 and at most 1e6", request.timeout_s);
  const std::chrono::duration<double> timeout(request.timeout_s);
  Pending pending{
      request.values,
      {},
      std::chrono::steady_clock::now() + duration_cast<std::chrono::nanoseconds>(timeout),
      {}};
  std::vector<std::string> names;
  for (const LiveParameter& parameter : block_->live_) names.push_back(parameter.name);
  for (const auto& entry : request.values) {
    const auto parameter = std::ranges::find(block_->live_, entry.first, &LiveParameter::name);
    if (parameter == block_->live_.end())
      fail("{} has no live parameter '{}'{}", block_->name(), entry.first,
           suggestion(entry.first, names));
    pending.swaps.push_back(concerning(entry.first, [&] { return parameter->read(entry.second); }));
  }
  return pending;
}

void Changes::request(const ChangeRequest& request, ChangeReply reply) {
  ChangeAnswer answer;
  try {
    Pending pending = read(request);
    const std::lock_guard lock(mutex_);
    if (is_closed_) answer.outcome = ChangeOutcome::withdrawn;
    if (is_closed_) fail("{} has ended", block_->name());
    if (waiting_.size() == most_waiting_changes)
      fail("{} changes are waiting already", most_waiting_changes);
    waiting_.emplace_back(std::move(pending)).reply = std::move(reply);
    is_waiting_ = true;
    return;
  } catch (const std::exception& error) {
    answer.error = error.what();
  }
  send_answer(reply, answer);
}

std::list<Changes::Pending> Changes::take(std::chrono::steady_clock::time_point due_by) {
  std::list<Pending> taken;
  const std::lock_guard lock(mutex_);
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    if (const auto each = next++; each->deadline <= due_by)
      taken.splice(taken.end(), waiting_, each);
  }
  is_waiting_ = !waiting_.empty();
  return taken;
}

void Changes::withdraw_overdue() {
  if (!is_waiting_) return;
  for (const Pending& pending : take(std::chrono::steady_clock::now())) {
    send_answer(pending.reply,
                {ChangeOutcome::withdrawn,
                 fmt::format("{} began no gulp in time, so nothing was changed", block_->name())});
  }
}

void Changes::close() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  for (const Pending& pending : take(end_of_time))
    send_answer(pending.reply,
                {ChangeOutcome::withdrawn, fmt::format("{} has ended", block_->name())});
}

void Changes::apply_waiting(const Header& header, Index frame) {
  for (const Pending& pending : take(end_of_time)) {
    const auto swap_all = [&] {
      for (const auto& swap : pending.swaps) swap();
    };
    swap_all();
    try {
      block_->on_change(frame);
    } catch (const std::exception& error) {
      swap_all();
      send_answer(pending.reply, {.error = error.what()});
      continue;
    }
    ChangeAnswer answer{.outcome = ChangeOutcome::applied,
                        .sequence = header.name,
                        .frame = frame,
                        .values = show()};
    if (const Axis& frames = header.axes[header.frame_axis()];
        frames.scale && is_time_unit(frames.unit))
      answer.time = frames.scale_in("s").at(frame);
    {
      const std::lock_guard lock(mutex_);
      values_ = answer.values;
    }
    // As the block shows them, which for a large array is only its shape.
    Value::Map changed;
    for (const auto& entry : pending.values) changed[entry.first] = answer.values[entry.first];
    log(Severity::notice, fmt::format("{}: {} from frame {} of {}", block_->name(),
                                      Value(changed).to_json(), frame, header.name));
    send_answer(pending.reply, answer);
  }
}

}  // namespace detail
}  // namespace bifrost
