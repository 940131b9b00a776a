// Sizes and times go wrong at their extremes, which random bytes seldom spell.

#ifdef BIFROST_LIBFUZZER

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t nbyte, std::size_t most_nbyte);

namespace {

// Blanks beside it make up for its length, for headers whose fields have fixed places.
void replace_a_number(std::string& input, std::minstd_rand& random) {
  constexpr std::array extremes{"0",
                                "-1",
                                "1",
                                "3",
                                "65536",
                                "1000000007",
                                "2147483648",
                                "4611686018427387904",
                                "9223372036854775807",
                                "-9223372036854775808",
                                "1e18",
                                "1e300",
                                "-1e300",
                                "1e-300",
                                "1e-18",
                                "0.5",
                                "nan",
                                "inf"};
  constexpr const char* numerals = "0123456789.e-";
  std::vector<std::size_t> starts;
  for (std::size_t i = 1; i < input.size(); ++i) {
    const bool follows_a_mark =
        std::string_view(" \"'[(:,=;").find(input[i - 1]) != std::string_view::npos;
    if (follows_a_mark && input[i] >= '0' && input[i] <= '9') starts.push_back(i);
  }
  if (starts.empty()) return;
  std::size_t begin = starts[random() % starts.size()];
  std::size_t end = std::min(input.size(), input.find_first_not_of(numerals, begin));
  std::string number = extremes.at(random() % extremes.size());
  while (end - begin < number.size() && begin > 1 && input.compare(begin - 2, 2, "  ") == 0)
    --begin;
  while (end - begin < number.size() && input.compare(end, 2, "  ") == 0) ++end;
  number.resize(std::max(number.size(), end - begin), ' ');
  input.replace(begin, end - begin, number);
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t nbyte,
                                               std::size_t most_nbyte, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 3 != 0) return LLVMFuzzerMutate(data, nbyte, most_nbyte);
  std::string input(data, nbyte);
  replace_a_number(input, random);
  return input.copy(data, most_nbyte);
}

#endif
