#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/tests/support/checks.hpp>

namespace bifrost::test {
namespace {

TEST(GapList, FindsWhatLookingAtEveryGapFinds) {
  for_random_cases([](Random& random) -> std::string {
    std::vector<Gap> all(pick(random, 0, 40));
    for (Gap& gap : all)
      gap = {{{pick(random, 0, 2), pick(random, 0, 99)}, {1, pick(random, 1, 30)}}, 1.0 / 64};
    const Box box{{0, pick(random, 0, 120)}, {3, pick(random, 1, 20)}};
    std::vector<Gap> found;
    detail::GapList(all, 1).collect({box.begin[1], box.end(1)}, found);
    const Array expected = valid_shares(all, box);
    const Array actual = valid_shares(found, box);
    return std::ranges::equal(actual.values<float>(), expected.values<float>()) ? ""
                                                                                : "they differ";
  });
}

}  // namespace
}  // namespace bifrost::test
