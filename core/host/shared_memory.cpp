#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/shared_memory.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail {
namespace {

[[noreturn]] void fail_to_share(std::int64_t nbyte, int code) {
  fail("cannot map {} of shared memory: {}", format_bytes(nbyte), system_message(code));
}

std::shared_ptr<std::byte> map_file(const Descriptor& file, std::int64_t nbyte, int protection,
                                    SharedMemory::Mapped mapped) {
  const std::int64_t ntime = mapped == SharedMemory::Mapped::twice ? 2 : 1;
  // The range stays reserved while it is mapped over, so nothing else can land in it.
  std::size_t room = ntime * nbyte + SharedMemory::huge_page;
  void* range = mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) fail_to_share(nbyte, errno);
  const auto unmap = [range, room](std::byte*) { munmap(range, room); };
  std::shared_ptr<std::byte> memory(
      static_cast<std::byte*>(std::align(SharedMemory::huge_page, ntime * nbyte, range, room)),
      unmap);
  for (std::int64_t i = 0; i < ntime; ++i) {
    if (mmap(memory.get() + i * nbyte, nbyte, protection, MAP_SHARED | MAP_FIXED, file.get(), 0) ==
        MAP_FAILED)
      fail_to_share(nbyte, errno);
  }
  return memory;
}

}  // namespace

SharedMemory::SharedMemory(std::int64_t nbyte, Mapped mapped)
    : file_(memfd_create("bifrost-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (!file_) fail_to_share(nbyte, errno);
  // Sizing the file past this limit would raise SIGXFSZ.
  if (rlimit limit{};
      getrlimit(RLIMIT_FSIZE, &limit) != 0 || static_cast<rlim_t>(nbyte) > limit.rlim_cur)
    fail_to_share(nbyte, EFBIG);
  if (ftruncate(file_.get(), nbyte) != 0) fail_to_share(nbyte, errno);
  memory_ = map_file(file_, nbyte, PROT_READ | PROT_WRITE, mapped);
}

SharedMemory::SharedMemory(const Descriptor& file, std::int64_t nbyte, Access access,
                           Mapped mapped) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat facts{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &facts) != 0 ||
      facts.st_size < nbyte)
    fail("the shared memory is not as it was described");
  memory_ =
      map_file(file, nbyte, access == Access::write ? PROT_READ | PROT_WRITE : PROT_READ, mapped);
}

void SharedMemory::seal(Access access) const {
  const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL |
                    (access == Access::read ? F_SEAL_FUTURE_WRITE : 0);
  if (fcntl(file_.get(), F_ADD_SEALS, seals) != 0)
    fail("cannot protect shared memory, which needs Linux 5.1: {}", system_message(errno));
}

}  // namespace bifrost::detail
