#include <sys/stat.h>

#include <bifrost/core/host/kernel_store.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <future>

namespace bifrost::test {
namespace {

namespace fs = std::filesystem;

class KernelCache : public testing::Test {
 protected:
  /// The binary that a process with nothing in memory would get.
  std::string get(const std::string& identity, std::size_t nbyte = 100) {
    const auto compile = [&] {
      ++ncompiled;
      return identity + std::string(nbyte, '\0');
    };
    const auto load = [](const std::string& binary) {
      return std::make_shared<std::string>(binary);
    };
    return *std::static_pointer_cast<std::string>(
        detail::load_or_compile({identity, "a\nkernel", compile, load}));
  }

  static fs::path only_entry() {
    return fs::directory_iterator(kernel_cache_status().folder)->path();
  }

  TemporaryFolder folder;
  Setting place{"BIFROST_CACHE_DIR", folder / "a b/cache"};
  std::atomic<int> ncompiled = 0;
};

TEST_F(KernelCache, KeepsEachIdentityPrivatelyUntilCleared) {
  const std::string first = get("g++ 12");
  EXPECT_EQ(get("g++ 12"), first);
  EXPECT_EQ(ncompiled, 1);
  EXPECT_EQ(fs::status(kernel_cache_status().folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(only_entry()).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_NE(get("g++ 13"), first);
  EXPECT_THAT(kernel_cache_status().kernels, testing::ElementsAre("a\\x0akernel", "a\\x0akernel"));
  clear_kernel_cache();
  EXPECT_EQ(kernel_cache_status().nbyte, 0);
}

TEST_F(KernelCache, RebuildsAnEntryThatIsDamagedAnywhere) {
  const std::string binary = get("kernel", 10);
  const std::string entry = file_contents(only_entry());
  for (std::size_t i = 0; i < entry.size(); ++i) {
    std::string flipped = entry;
    flipped[i] ^= 4;
    for (const std::string& damaged : {flipped, entry.substr(0, i)}) {
      detail::write_whole(only_entry(), damaged);
      ASSERT_EQ(get("kernel", 10), binary);
      ASSERT_EQ(file_contents(only_entry()), entry);
    }
  }
}

TEST_F(KernelCache, DoesNotTakeAnotherKernelThatHasItsName) {
  const std::string binary = get("kernel");
  const fs::path name = only_entry();
  fs::remove(name);
  get("kernel 2");
  fs::rename(only_entry(), name);
  EXPECT_EQ(get("kernel"), binary);
}

TEST_F(KernelCache, StaysWithinItsLimitByDroppingWhatWasUsedLeast) {
  const Setting limit("BIFROST_KERNEL_CACHE_MIB", "1");
  for (int i = 0; i < 12; ++i) {
    get("favourite", 300'000);
    get(std::to_string(i), 300'000);
    EXPECT_LE(kernel_cache_status().nbyte, 1 << 20);
    // Ages them all, so that the test does not depend on the clock's resolution.
    for (const auto& entry : fs::directory_iterator(kernel_cache_status().folder)) {
      fs::last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
    }
  }
  EXPECT_EQ(ncompiled, 13);
}

TEST_F(KernelCache, IsNotUsedWhereOthersCanWrite) {
  get("kernel");
  fs::permissions(kernel_cache_status().folder, fs::perms::others_write, fs::perm_options::add);
  const CapturedLog log;
  get("kernel");
  EXPECT_EQ(ncompiled, 2);
  EXPECT_THAT(log.text(), testing::HasSubstr("only you can write to"));
}

TEST_F(KernelCache, GivesWholeBinariesWhileOthersStoreAndEvict) {
  const Setting limit("BIFROST_KERNEL_CACHE_MIB", "0.1");
  const auto use = [&] {
    for (int i = 0; i < 150; ++i) {
      const std::string name = std::to_string(i % 5);
      if (get(name, 30'000) != name + std::string(30'000, '\0')) return false;
    }
    return true;
  };
  std::array users{std::async(use), std::async(use), std::async(use)};
  for (auto& user : users) EXPECT_TRUE(user.get());
}

}  // namespace
}  // namespace bifrost::test
