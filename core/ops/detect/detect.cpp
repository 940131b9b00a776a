#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/detect/detect.hpp>
#include <bifrost/core/ops/detect/detect_stage.hpp>
#include <bifrost/core/ops/reduce/combine_gpu.hpp>

namespace bifrost {
namespace {

using detail::Detection;
using detail::fail;

Detection parse_mode(const std::string& name) {
  const std::vector<std::string> names{"scalar", "stokes_i", "stokes", "coherence", "jones"};
  const auto found = std::ranges::find(names, detail::lower_case(name));
  if (found == names.end()) fail("there is no mode '{}': use {}", name, detail::join(names));
  return static_cast<Detection>(found - names.begin());
}

}  // namespace

void detail::DetectStage::run(const ArrayView& in, const ArrayView& out,
                              const Box& /*where*/) const {
  if (!form().on_gpu()) return run_on_cpu(in, out);
  combine_on_gpu(in, out, {.detection = mode_, .pol_axis = pol_axis_});
}

void extend(Plan& plan, const DetectOptions& options) {
  Header& header = plan.header();
  const Detection asked = parse_mode(options.mode);
  Detection mode = Detection::scalar;
  int pol_axis = options.axis ? header.index_of(*options.axis) : -1;
  if (asked != Detection::scalar && (options.axis || header.has_axis("pol"))) {
    pol_axis = header.index_of(options.axis.value_or("pol"));
    Axis& axis = header.axes[pol_axis];
    if (axis.length != 1 && axis.length != 2) {
      fail("mode {} needs 1 or 2 polarisations, but the input is {}", options.mode,
           header.summary());
    }
    if (axis.length == 2) {
      if (!header.dtype.is_complex() && asked != Detection::stokes_i) {
        fail("mode {} needs complex input, but it is {}", options.mode, header.dtype.name());
      }
      mode = asked;
      axis = {.length = detail::nproduct(mode)};
    }
    axis.label = "pol";
  }
  header.keys.erase(detail::real_voltages_key);
  const bool complex = asked == Detection::jones && mode == asked;
  header.dtype = header.dtype.as_floating().with_complex(complex);
  plan.add_stage(std::make_unique<detail::DetectStage>(header.dtype, mode, pol_axis));
}

}  // namespace bifrost
