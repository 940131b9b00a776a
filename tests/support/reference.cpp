#include <bifrost/tests/support/reference.hpp>
#include <cmath>
#include <numbers>

namespace bifrost::test::reference {
namespace {

// The textbook recursion while the length is even, and the defining sum after that.
std::vector<Number> transform(const std::vector<Number>& x, double sign) {
  const std::size_t n = x.size();
  const auto root = [&](std::size_t k) {
    return std::polar(
        1.0, sign * 2 * std::numbers::pi * static_cast<double>(k % n) / static_cast<double>(n));
  };
  std::vector<Number> result(n);
  if (n % 2 == 1) {
    for (std::size_t k = 0; k < n; ++k) {
      for (std::size_t j = 0; j < n; ++j) result[k] += x[j] * root(j * k);
    }
    return result;
  }
  std::array<std::vector<Number>, 2> halves;
  for (std::size_t j = 0; j < n; ++j) halves[j % 2].push_back(x[j]);
  for (auto& half : halves) half = transform(half, sign);
  for (std::size_t k = 0; k < n; ++k)
    result[k] = halves[0][k % (n / 2)] + root(k) * halves[1][k % (n / 2)];
  return result;
}

}  // namespace

Tensor map(const Tensor& in, const std::function<Number(Number)>& function) {
  return {in.shape, [&](const Shape& at) { return function(in[at]); }};
}

Tensor transpose(const Tensor& in, const Shape& order) {
  Shape shape = in.shape;
  for (int i = 0; i < order.rank(); ++i) shape[i] = in.shape[static_cast<int>(order[i])];
  return {shape, [&](const Shape& at) {
            Shape source = at;
            for (int i = 0; i < order.rank(); ++i) source[static_cast<int>(order[i])] = at[i];
            return in[source];
          }};
}

Tensor reverse(const Tensor& in, int axis) {
  return {in.shape,
          [&](const Shape& at) { return in.at(at, axis, in.shape[axis] - 1 - at[axis]); }};
}

Tensor slice(const Tensor& in, int axis, Index begin, Index end, Index step) {
  const Index count = std::max<Index>(0, std::min(end, in.shape[axis]) - begin);
  return {in.shape_with(axis, (count + step - 1) / step),
          [&](const Shape& at) { return in.at(at, axis, begin + at[axis] * step); }};
}

Tensor fftshift(const Tensor& in, int axis, bool inverse) {
  const Index n = in.shape[axis];
  return {in.shape, [&](const Shape& at) {
            return in.at(at, axis, (at[axis] + (inverse ? n / 2 : (n + 1) / 2)) % n);
          }};
}

Tensor split(const Tensor& in, int axis, Index n) {
  Tensor result = slice(in, axis, 0, in.shape[axis] / n * n);
  result.shape[axis] /= n;
  result.shape.insert(axis + 1, n);
  return result;
}

Tensor merge(const Tensor& in, int axis) {
  Tensor result = in;
  result.shape[axis] *= in.shape[axis + 1];
  result.shape.erase(axis + 1);
  return result;
}

Tensor dft(const Tensor& in, int axis, bool inverse) {
  const Index n = in.shape[axis];
  Index stride = 1;
  for (int inner = axis + 1; inner < in.shape.rank(); ++inner) stride *= in.shape[inner];
  Tensor result = in;
  for (Index row = 0; row < in.shape.product() / n; ++row) {
    const Index first = row / stride * stride * n + row % stride;
    std::vector<Number> x(n);
    for (Index j = 0; j < n; ++j) x[j] = in.values[first + j * stride];
    x = transform(x, inverse ? 1 : -1);
    for (Index k = 0; k < n; ++k) result.values[first + k * stride] = x[k];
  }
  return result;
}

Tensor detect(const Tensor& in, const std::string& mode, int axis) {
  if (mode == "scalar" || in.shape[axis] == 1)
    return map(in, [](Number x) { return std::norm(x); });
  const Index count = mode == "stokes_i" ? 1 : mode == "jones" ? 2 : 4;
  return {in.shape_with(axis, count), [&](const Shape& at) {
            const Number x = in.at(at, axis, 0);
            const Number y = in.at(at, axis, 1);
            const Number xy = x * std::conj(y);
            std::array<Number, 4> products{norm(x) + norm(y), norm(x) - norm(y), 2 * xy.real(),
                                           -2 * xy.imag()};
            if (mode == "coherence")
              products = {norm(x), norm(y), (conj(x) * y).real(), (conj(x) * y).imag()};
            if (mode == "jones") products = {Number(norm(x), norm(y)), xy};
            return products[at[axis]];
          }};
}

Tensor reduce(const Tensor& in, int axis, Index factor, const std::string& op) {
  if (op.starts_with("pwr")) return reduce(detect(in, "scalar", 0), axis, factor, op.substr(3));
  return {in.shape_with(axis, in.shape[axis] / factor), [&](const Shape& at) {
            Number result = in.at(at, axis, at[axis] * factor);
            for (Index i = 1; i < factor; ++i) {
              const Number next = in.at(at, axis, at[axis] * factor + i);
              result = op == "min"   ? std::min(result.real(), next.real())
                       : op == "max" ? std::max(result.real(), next.real())
                                     : result + next;
            }
            const auto n = static_cast<double>(factor);
            return result / (op == "mean" ? n : op == "stderr" ? std::sqrt(n) : 1);
          }};
}

Tensor quantize(const Tensor& in, DType dtype, double scale) {
  const int nbit = dtype.component_nbit();
  const double most = std::pow(2.0, dtype.is_unsigned() ? nbit : nbit - 1) - 1;
  const auto component = [&](double value) {
    // The stored bit is 1 if the value is not negative, and a signed 1 reads as -1.
    if (nbit == 1 && !dtype.is_unsigned()) return value * scale < 0 ? 0.0 : -1.0;
    return std::nearbyint(std::clamp(value * scale, dtype.is_unsigned() ? 0 : -most, most));
  };
  return map(in, [&](Number x) {
    return Number(component(x.real()), dtype.is_complex() ? component(x.imag()) : 0);
  });
}

Tensor to_unity(const Tensor& in, DType dtype) {
  const std::map<std::string, double> ranges{
      {"i4", 8}, {"i8", 128}, {"i16", 32768}, {"u8", 256}, {"u16", 65536}};
  const double range = dtype.is_floating() ? 1 : ranges.at(dtype.as_real().name());
  return map(in, [&](Number x) { return x / range; });
}

}  // namespace bifrost::test::reference
