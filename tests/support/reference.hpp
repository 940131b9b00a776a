#pragma once

#include <bifrost/tests/support/tensor.hpp>

// Each operation as its definition reads, in double precision.
namespace bifrost::test::reference {

Tensor map(const Tensor& in, const std::function<Number(Number)>& function);
Tensor transpose(const Tensor& in, const Shape& order);
Tensor reverse(const Tensor& in, int axis);
Tensor slice(const Tensor& in, int axis, Index begin, Index end, Index step = 1);
Tensor fftshift(const Tensor& in, int axis, bool inverse = false);
/// Splits an axis, and drops what is left over.
Tensor split(const Tensor& in, int axis, Index n);
Tensor merge(const Tensor& in, int axis);
Tensor dft(const Tensor& in, int axis, bool inverse = false);
Tensor detect(const Tensor& in, const std::string& mode, int axis);
/// Drops an incomplete last group.
Tensor reduce(const Tensor& in, int axis, Index factor, const std::string& op = "sum");
Tensor quantize(const Tensor& in, DType dtype, double scale);
/// As the FFT scales that type.
Tensor to_unity(const Tensor& in, DType dtype);

}  // namespace bifrost::test::reference
