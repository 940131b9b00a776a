#include <fftw3.h>
#include <unistd.h>

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/ops/fft/fftw_plan.hpp>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <utility>

namespace bifrost::detail {
namespace {

namespace fs = std::filesystem;
using Kind = FftwPlan::Kind;

constexpr double planning_seconds = 1;

// FFTW's planner is not safe from several threads.
std::mutex planner_mutex;

#define BIFROST_FFTW_API(Name, RealType, prefix)                                \
  struct Name {                                                                 \
    using Real = RealType;                                                      \
    using Complex = prefix##_complex;                                           \
    using Handle = prefix##_plan;                                               \
    static constexpr const char* wisdom_name = #prefix "-wisdom";               \
    static constexpr auto plan_complex = prefix##_plan_guru64_dft;              \
    static constexpr auto plan_from_real = prefix##_plan_guru64_dft_r2c;        \
    static constexpr auto plan_to_real = prefix##_plan_guru64_dft_c2r;          \
    static constexpr auto execute_complex = prefix##_execute_dft;               \
    static constexpr auto execute_from_real = prefix##_execute_dft_r2c;         \
    static constexpr auto execute_to_real = prefix##_execute_dft_c2r;           \
    static constexpr auto destroy = prefix##_destroy_plan;                      \
    static constexpr auto set_time_limit = prefix##_set_timelimit;              \
    static constexpr auto import_wisdom = prefix##_import_wisdom_from_filename; \
    static constexpr auto export_wisdom = prefix##_export_wisdom_to_filename;   \
  }
BIFROST_FFTW_API(Single, float, fftwf);
BIFROST_FFTW_API(Double, double, fftw);

bool measuring_allowed() {
  const std::string setting = environment("BIFROST_FFT_PLANNING");
  if (setting.empty() || setting == "measure") return true;
  if (setting == "estimate") return false;
  fail("BIFROST_FFT_PLANNING is '{}', but must be measure or estimate", setting);
}

// The file only saves time, so a folder that cannot be written is no error.
template <class Api>
void save_wisdom(const fs::path& file) {
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  const fs::path draft = fmt::format("{}.{}", file.string(), getpid());
  if (Api::export_wisdom(draft.c_str()) != 0) fs::rename(draft, file, ignored);
  fs::remove(draft, ignored);
}

template <class Api>
typename Api::Handle make_plan(const FftwPlan::Problem& problem, unsigned flags) {
  using Real = typename Api::Real;
  using Complex = typename Api::Complex;
  const bool real_in = problem.kind == Kind::real_to_complex;
  const bool real_out = problem.kind == Kind::complex_to_real;
  const int rank = problem.lengths.rank();
  Shape halved = problem.lengths;
  halved[rank - 1] = halved[rank - 1] / 2 + 1;
  const Shape in_strides = dense_strides(real_out ? halved : problem.lengths);
  const Shape out_strides = dense_strides(real_in ? halved : problem.lengths);
  std::array<fftw_iodim64, 3> axes{};
  for (int i = 0; i < rank; ++i) axes.at(i) = {problem.lengths[i], in_strides[i], out_strides[i]};
  constexpr auto real_nbyte = static_cast<Index>(sizeof(Real));
  const fftw_iodim64 batch{problem.count, problem.in_nbyte / real_nbyte / (real_in ? 1 : 2),
                           problem.out_nbyte / real_nbyte / (real_out ? 1 : 2)};

  const auto in = allocate(checked_product(problem.count, problem.in_nbyte));
  const auto out = allocate(checked_product(problem.count, problem.out_nbyte));
  auto* complex_in = reinterpret_cast<Complex*>(in.get());
  auto* complex_out = reinterpret_cast<Complex*>(out.get());
  if (real_in) {
    return Api::plan_from_real(rank, axes.data(), 1, &batch, *complex_in, complex_out, flags);
  }
  if (real_out) {
    return Api::plan_to_real(rank, axes.data(), 1, &batch, complex_in, *complex_out, flags);
  }
  return Api::plan_complex(rank, axes.data(), 1, &batch, complex_in, complex_out,
                           problem.kind == Kind::forward ? FFTW_FORWARD : FFTW_BACKWARD, flags);
}

template <class Api>
typename Api::Handle measured_plan(const FftwPlan::Problem& problem) {
  Api::set_time_limit(planning_seconds);
  const fs::path folder = cache_folder();
  const fs::path wisdom = folder / Api::wisdom_name;
  static bool imported = false;
  if (!std::exchange(imported, true) && !folder.empty()) Api::import_wisdom(wisdom.c_str());
  if (auto known = make_plan<Api>(problem, FFTW_MEASURE | FFTW_WISDOM_ONLY)) return known;
  auto plan = make_plan<Api>(problem, FFTW_MEASURE);
  if (!folder.empty()) save_wisdom<Api>(wisdom);
  return plan;
}

template <class Api>
std::shared_ptr<void> shared_plan(const FftwPlan::Problem& problem) {
  std::unique_lock lock(planner_mutex);
  const auto plan = problem.measure && measuring_allowed() ? measured_plan<Api>(problem)
                                                           : make_plan<Api>(problem, FFTW_ESTIMATE);
  lock.unlock();
  if (plan == nullptr) fail("FFTW cannot plan a transform of {}", problem.lengths.to_string());
  return {plan, [](typename Api::Handle finished) {
            const std::lock_guard guard(planner_mutex);
            Api::destroy(finished);
          }};
}

template <class Api, Kind kind>
void execute_as(void* plan, std::byte* in, std::byte* out) {
  const auto handle = static_cast<typename Api::Handle>(plan);
  auto* complex_in = reinterpret_cast<typename Api::Complex*>(in);
  auto* complex_out = reinterpret_cast<typename Api::Complex*>(out);
  if constexpr (kind == Kind::real_to_complex) {
    Api::execute_from_real(handle, *complex_in, complex_out);
  } else if constexpr (kind == Kind::complex_to_real) {
    Api::execute_to_real(handle, complex_in, *complex_out);
  } else {
    Api::execute_complex(handle, complex_in, complex_out);
  }
}

template <class Api>
auto executor(Kind kind) {
  if (kind == Kind::real_to_complex) return execute_as<Api, Kind::real_to_complex>;
  if (kind == Kind::complex_to_real) return execute_as<Api, Kind::complex_to_real>;
  return execute_as<Api, Kind::forward>;
}

}  // namespace

FftwPlan::FftwPlan(const Problem& problem)
    : plan_(problem.double_precision ? shared_plan<Double>(problem) : shared_plan<Single>(problem)),
      execute_(problem.double_precision ? executor<Double>(problem.kind)
                                        : executor<Single>(problem.kind)) {}

}  // namespace bifrost::detail
