#pragma once

#include <bifrost/core/ops/copy/copy.hpp>
#include <bifrost/core/ops/delay/fdmt.hpp>
#include <bifrost/core/ops/detect/detect.hpp>
#include <bifrost/core/ops/fft/fft.hpp>
#include <bifrost/core/ops/fftshift/fftshift.hpp>
#include <bifrost/core/ops/map/map.hpp>
#include <bifrost/core/ops/quantize/quantize.hpp>
#include <bifrost/core/ops/reduce/accumulate.hpp>
#include <bifrost/core/ops/reduce/reduce.hpp>
#include <bifrost/core/ops/reduce/scrunch.hpp>
#include <bifrost/core/ops/reverse/reverse.hpp>
#include <bifrost/core/ops/slice/slice.hpp>
#include <bifrost/core/ops/transpose/transpose.hpp>
#include <bifrost/core/ops/unpack/unpack.hpp>
