#pragma once

#include <bifrost/core/host/function_ref.hpp>
#include <stop_token>

namespace bifrost::detail::ranks {

/// MPI moves data only while it is called, and has no way to sleep until some come. So this calls
/// without a pause at first, and then ever more rarely. A stop makes it throw `Cancelled`.
void poll_until(FunctionRef<bool()> is_over, const std::stop_token& cancel = {});

}  // namespace bifrost::detail::ranks
