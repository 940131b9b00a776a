#include <erfa.h>

#include <bifrost/core/header/leap_seconds.hpp>
#include <chrono>

namespace bifrost::detail {

std::int64_t leap_seconds_until(std::int64_t unix_seconds) {
  using namespace std::chrono;
  constexpr int first_year = 1972;
  constexpr int first_offset = 10;
  const year_month_day date{floor<days>(sys_seconds{seconds{unix_seconds}})};
  if (static_cast<int>(date.year()) < first_year) return 0;
  double offset = first_offset;
  eraDat(static_cast<int>(date.year()), static_cast<int>(static_cast<unsigned>(date.month())),
         static_cast<int>(static_cast<unsigned>(date.day())), 0, &offset);
  return static_cast<std::int64_t>(offset) - first_offset;
}

}  // namespace bifrost::detail
