// Transforms in double precision, taking every liberty that cuFFT's manual allows itself.

#include <cufft.h>

#include <bifrost/tests/emulator/machine.hpp>
#include <bifrost/tests/emulator/memory.hpp>
#include <complex>
#include <cstring>
#include <map>
#include <numbers>
#include <numeric>

namespace {

using namespace emulated;
using Number = std::complex<double>;
using Line = std::vector<Number>;

constexpr std::size_t work_nbyte = 1000;

struct Plan {
  int gpu;
  std::vector<long long> lengths{};
  long long count = 0;
  cufftType type = CUFFT_C2C;
  CUstream stream = nullptr;
  void* work = nullptr;
};

std::map<cufftHandle, Plan>& plans() {
  static auto* const instance = new std::map<cufftHandle, Plan>;
  return *instance;
}

cufftResult with_plan(cufftHandle handle, const std::function<cufftResult(Plan&)>& body) {
  cufftResult result = CUFFT_INVALID_PLAN;
  const CUresult status = in_context([&] {
    const auto found = plans().find(handle);
    if (found != plans().end() && found->second.gpu == current_gpu()) result = body(found->second);
    return CUDA_SUCCESS;
  });
  return status == CUDA_SUCCESS ? result : CUFFT_EXEC_FAILED;
}

// Cooley and Tukey's method, for any length. `roots` are those of the whole transform.
void transform(const Number* in, std::size_t stride, std::size_t n, const Line& roots,
               Number* out) {
  if (n == 1) {
    *out = *in;
    return;
  }
  std::size_t radix = 2;
  while (n % radix != 0) ++radix;
  const std::size_t part = n / radix;
  Line parts(n);
  for (std::size_t r = 0; r < radix; ++r)
    transform(in + r * stride, stride * radix, part, roots, &parts[r * part]);
  for (std::size_t k = 0; k < n; ++k) {
    out[k] = 0;
    for (std::size_t r = 0; r < radix; ++r)
      out[k] += parts[r * part + k % part] * roots[r * k % n * (roots.size() / n)];
  }
}

void transform_axis(Line& values, std::size_t n, std::size_t stride, int sign) {
  Line roots(n);
  for (std::size_t k = 0; k < n; ++k) {
    roots[k] = std::polar(
        1.0, sign * 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
  }
  Line result(n);
  for (std::size_t line = 0; line < values.size() / n; ++line) {
    Number* first = &values[line / stride * stride * n + line % stride];
    transform(first, stride, n, roots, result.data());
    for (std::size_t k = 0; k < n; ++k) first[k * stride] = result[k];
  }
}

void transform_outer_axes(const Plan& plan, Line& values, std::size_t stride, int sign) {
  for (std::size_t axis = plan.lengths.size() - 1; axis-- > 0; stride *= plan.lengths[axis]) {
    transform_axis(values, plan.lengths[axis], stride, sign);
  }
}

// Its result is undefined for input that no real signal has, so that is made to show.
Line from_half_spectra(const Line& half, std::size_t n) {
  const std::size_t kept = n / 2 + 1;
  Line whole(half.size() / kept * n);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    const Number* row = &half[i / n * kept];
    const std::size_t k = i % n;
    whole[i] = k < kept ? row[k] : std::conj(row[n - k]);
    if (k == 0 || 2 * k == n) whole[i] = whole[i].real() + whole[i].imag();
  }
  return whole;
}

template <class In, class Out>
cufftResult execute(cufftHandle handle, cufftType type, In* in, Out* out, int sign) {
  constexpr bool real_in = std::is_floating_point_v<In>;
  constexpr bool real_out = std::is_floating_point_v<Out>;
  return with_plan(handle, [&](const Plan& plan) {
    const std::size_t n = plan.lengths.back();
    const std::size_t nrow =
        std::reduce(plan.lengths.begin(), plan.lengths.end() - 1, plan.count, std::multiplies());
    const std::size_t in_row = real_out ? n / 2 + 1 : n;
    const std::size_t out_row = real_in ? n / 2 + 1 : n;
    const auto addresses =
        reinterpret_cast<std::uintptr_t>(in) | reinterpret_cast<std::uintptr_t>(out);
    if (type != plan.type || addresses % std::max(sizeof(In), sizeof(Out)) != 0 ||
        !is_reachable(in, nrow * in_row * sizeof(In), plan.gpu) ||
        !is_reachable(out, nrow * out_row * sizeof(Out), plan.gpu)) {
      return CUFFT_INVALID_VALUE;
    }
    if (!is_reachable(plan.work, work_nbyte, plan.gpu)) return CUFFT_NO_WORKSPACE;

    const CUresult queued = queue_transfer(plan.stream, [=] {
      std::memset(plan.work, -1, work_nbyte);
      Line values(nrow * in_row);
      for (std::size_t i = 0; i < values.size(); ++i) {
        if constexpr (real_in) {
          values[i] = in[i];
        } else {
          values[i] = {in[i].x, in[i].y};
        }
      }
      transform_outer_axes(plan, values, in_row, sign);
      if (real_out) {
        values = from_half_spectra(values, n);
        std::memset(static_cast<void*>(in), -1, nrow * in_row * sizeof(In));
      }
      transform_axis(values, n, 1, sign);
      for (std::size_t i = 0; i < nrow * out_row; ++i) {
        const Number value = values[i / out_row * n + i % out_row];
        if constexpr (real_out) {
          out[i] = static_cast<Out>(value.real());
        } else {
          out[i] = {static_cast<decltype(out->x)>(value.real()),
                    static_cast<decltype(out->x)>(value.imag())};
        }
      }
    });
    return queued == CUDA_SUCCESS ? CUFFT_SUCCESS : CUFFT_EXEC_FAILED;
  });
}

}  // namespace

cufftResult cufftGetVersion(int* version) {
  *version = 12000;
  return CUFFT_SUCCESS;
}

cufftResult cufftCreate(cufftHandle* handle) {
  const CUresult status = in_context([&] {
    static cufftHandle last = 0;
    plans().emplace(*handle = ++last, Plan{current_gpu()});
    return CUDA_SUCCESS;
  });
  return status == CUDA_SUCCESS ? CUFFT_SUCCESS : CUFFT_SETUP_FAILED;
}

cufftResult cufftDestroy(cufftHandle plan) {
  return with_plan(
      plan, [&](Plan&) { return plans().erase(plan) == 1 ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN; });
}

cufftResult cufftSetAutoAllocation(cufftHandle /*plan*/, int autoAllocate) {
  return autoAllocate == 0 ? CUFFT_SUCCESS : CUFFT_NOT_IMPLEMENTED;
}

cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long* n, long long* inembed,
                                long long /*istride*/, long long /*idist*/, long long* onembed,
                                long long /*ostride*/, long long /*odist*/, cufftType type,
                                long long batch, size_t* workSize) {
  return with_plan(plan, [&](Plan& made) {
    if (inembed != nullptr || onembed != nullptr) return CUFFT_NOT_IMPLEMENTED;
    if (rank < 1 || rank > 3 || batch < 1) return CUFFT_INVALID_SIZE;
    made = {made.gpu, {n, n + rank}, batch, type};
    *workSize = work_nbyte;
    return CUFFT_SUCCESS;
  });
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  return with_plan(plan, [&](Plan& made) {
    made.stream = stream;
    return CUFFT_SUCCESS;
  });
}

cufftResult cufftSetWorkArea(cufftHandle plan, void* workArea) {
  return with_plan(plan, [&](Plan& made) {
    made.work = workArea;
    return CUFFT_SUCCESS;
  });
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* idata, cufftComplex* odata,
                         int direction) {
  return execute(plan, CUFFT_C2C, idata, odata, direction);
}
cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* idata, cufftDoubleComplex* odata,
                         int direction) {
  return execute(plan, CUFFT_Z2Z, idata, odata, direction);
}
cufftResult cufftExecR2C(cufftHandle plan, cufftReal* idata, cufftComplex* odata) {
  return execute(plan, CUFFT_R2C, idata, odata, CUFFT_FORWARD);
}
cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal* idata, cufftDoubleComplex* odata) {
  return execute(plan, CUFFT_D2Z, idata, odata, CUFFT_FORWARD);
}
cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* idata, cufftReal* odata) {
  return execute(plan, CUFFT_C2R, idata, odata, CUFFT_INVERSE);
}
cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex* idata, cufftDoubleReal* odata) {
  return execute(plan, CUFFT_Z2D, idata, odata, CUFFT_INVERSE);
}
