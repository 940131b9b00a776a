#pragma once

#include <bifrost/blocks/chainer.hpp>
#include <bifrost/blocks/das/das.hpp>
#include <bifrost/blocks/pipeline/proclog.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/cuda/gpu.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/core/host/log.hpp>
#include <bifrost/core/host/topology.hpp>
#include <bifrost/rings/reader.hpp>
#include <bifrost/rings/shared/shared_ring.hpp>
#include <bifrost/rings/writer.hpp>
