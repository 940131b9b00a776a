#include <algorithm>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <limits>
#include <map>
#include <mutex>

namespace bifrost::detail::cuda {
namespace {

/// The pinned ranges that are mapped twice.
class Mirrors {
 public:
  struct Run {
    std::byte* start;
    /// How far the pinned pages go on from there.
    Size nbyte;
  };

  static Mirrors& shared() {
    static auto* const mirrors = new Mirrors;
    return *mirrors;
  }

  void add(std::byte* start, Size nbyte) {
    const std::lock_guard lock(mutex_);
    sizes_[start] = nbyte;
  }

  void remove(std::byte* start) {
    const std::lock_guard lock(mutex_);
    sizes_.erase(start);
  }

  /// Other memory stays where it is, and has no end.
  Run locate(std::byte* address) {
    const std::lock_guard lock(mutex_);
    if (auto found = sizes_.upper_bound(address); found != sizes_.begin()) {
      const auto [start, nbyte] = *--found;
      if (const Size offset = address - start; offset < 2 * nbyte) {
        return {start + offset % nbyte, nbyte - offset % nbyte};
      }
    }
    return {address, std::numeric_limits<Size>::max()};
  }

 private:
  std::mutex mutex_;
  std::map<std::byte*, Size> sizes_;
};

template <class Release>
auto when_idle(Release release) {
  return [release = std::move(release), gpu = current_gpu()](void* start) {
    release_when_idle(gpu, [&](Driver& owner) { release(owner, static_cast<std::byte*>(start)); });
  };
}

[[noreturn]] void refuse(Memory kind, Size nbyte) {
  if (kind == Memory::pinned) fail("cannot pin {} of host memory", format_bytes(nbyte));
  const GpuInfo gpu = gpu_info(current_gpu());
  fail("GPU {} ({}) is out of memory: {} are needed, and {} of {} are free", current_gpu(),
       gpu.name, format_bytes(nbyte), format_bytes(driver().free_nbyte()),
       format_bytes(gpu.memory_nbyte));
}

void copy_row(std::byte* from, std::byte* to, Size nbyte) {
  while (nbyte > 0) {
    const Mirrors::Run source = Mirrors::shared().locate(from);
    const Mirrors::Run target = Mirrors::shared().locate(to);
    const Size count = std::min({nbyte, source.nbyte, target.nbyte});
    driver().copy(source.start, target.start, count, stream());
    from += count;
    to += count;
    nbyte -= count;
  }
}

}  // namespace

std::shared_ptr<std::byte> allocate(Memory kind, Size nbyte) {
  // Packed elements are written through the whole word that holds them.
  void* start = driver().allocate(kind, round_up(std::max<Size>(nbyte, 1), 4));
  if (start == nullptr) refuse(kind, nbyte);
  return {static_cast<std::byte*>(start),
          when_idle([kind](Driver& owner, std::byte* memory) { owner.release(kind, memory); })};
}

Size mirror_granularity(int gpu) {
  check_gpu(gpu);
  return runtime().driver->mirror_granularity(gpu);
}

std::shared_ptr<std::byte> allocate_mirrored(Size nbyte) {
  void* start = driver().map_twice(current_gpu(), nbyte);
  if (start == nullptr) refuse(Memory::device, nbyte);
  return {static_cast<std::byte*>(start), when_idle([nbyte](Driver& owner, std::byte* memory) {
            owner.unmap_twice(memory, nbyte);
          })};
}

std::shared_ptr<std::byte> pin_mirrored(std::shared_ptr<std::byte> memory, Size nbyte) {
  std::byte* start = memory.get();
  concerning(fmt::format("cannot pin {} of host memory", format_bytes(nbyte)),
             [&] { driver().pin(start, nbyte); });
  Mirrors::shared().add(start, nbyte);
  const auto unpin = when_idle([](Driver& owner, std::byte* pinned) { owner.unpin(pinned); });
  return {start, [unpin, memory = std::move(memory)](std::byte* pinned) {
            Mirrors::shared().remove(pinned);
            unpin(pinned);
          }};
}

int gpu_of(const void* device_memory) {
  if (gpu_count() == 1) return 0;
  return Rehearsal::active() ? current_gpu() : runtime().driver->gpu_of(device_memory);
}

void copy_rows(Rows from, Rows to, Size nrow, Size nbyte) {
  if (nrow == 0 || nbyte <= 0 || Rehearsal::active()) return;
  if (nrow == 1 || (from.stride == nbyte && to.stride == nbyte)) {
    return copy_row(from.data, to.data, nrow * nbyte);
  }
  const Mirrors::Run source = Mirrors::shared().locate(from.data);
  const Mirrors::Run target = Mirrors::shared().locate(to.data);
  if ((nrow - 1) * from.stride + nbyte <= source.nbyte &&
      (nrow - 1) * to.stride + nbyte <= target.nbyte) {
    return driver().copy_rows({source.start, from.stride}, {target.start, to.stride}, nrow, nbyte,
                              stream());
  }
  // The wrap lies somewhere among these rows.
  const Size half = nrow / 2;
  copy_rows(from, to, half, nbyte);
  copy_rows({from.data + half * from.stride, from.stride}, {to.data + half * to.stride, to.stride},
            nrow - half, nbyte);
}

// On a stream of its own, so that it waits for nothing else.
void zero_now(std::byte* device_memory, Size nbyte) {
  if (nbyte == 0) return;
  Driver& entered = driver();
  const std::shared_ptr<void> own(entered.create_stream(), [&](Handle finished) {
    ignoring_errors([&] { entered.destroy_stream(finished); });
  });
  entered.zero(device_memory, nbyte, own.get());
  entered.synchronize_stream(own.get());
}

void zero(std::byte* device_memory, Size nbyte) {
  if (nbyte > 0 && !Rehearsal::active()) driver().zero(device_memory, nbyte, stream());
}

}  // namespace bifrost::detail::cuda
