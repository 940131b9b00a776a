#include <bifrost/tests/support/checks.hpp>

namespace bifrost::test {
namespace {

TEST(Rationals, KeepATickOf196MegahertzExactForYears) {
  const Rational tick(1, 196'000'000);
  const Rational start = 1'700'000'000 + tick * 17;
  const Rational later = start + tick * 6'000'000'000'000'001;
  EXPECT_EQ((later - start) / tick, Rational(6'000'000'000'000'001));
  EXPECT_LT(later, later + tick);
  EXPECT_EQ(later.to_double(), (later + tick / 1000).to_double());
  EXPECT_EQ(Rational::parse(later.to_string()), later);
  EXPECT_EQ(Rational(-7, 2).floor(), -4);
  EXPECT_ERROR(tick / 0, "divided by zero");
}

TEST(Rationals, TakeThePlainestFractionOfADouble) {
  EXPECT_EQ(Rational(0.1), Rational(1, 10));
  EXPECT_EQ(Rational(1.0 / 44100), Rational(1, 44100));
  EXPECT_EQ(Rational(-0.00126646875), Rational(-126646875, 100'000'000'000));
  EXPECT_ERROR(Rational(std::nan("")), "cannot be a coordinate");
  for_random_cases([](Random& random) {
    const double value =
        std::ldexp(static_cast<double>(pick(random, -(Index{1} << 53), Index{1} << 53)),
                   static_cast<int>(pick(random, -110, 40)));
    return Rational(value).to_double() == value ? "" : Rational(value).to_string();
  });
}

TEST(Rationals, StayCloseWhenTheirTermsWouldOverflow) {
  Rational product = 1;
  for (int i = 0; i < 20; ++i) product *= Rational(1'000'000'007, 1'000'000'009);
  EXPECT_NEAR(product.to_double(), std::exp(20 * std::log1p(-2 / 1'000'000'009.0)), 1e-15);
}

TEST(Units, ConvertExactly) {
  EXPECT_EQ(convert_unit(3, "1/us", "kHz"), Rational(3000));
  EXPECT_EQ(convert_unit(90, "min", "h"), Rational(3, 2));
  EXPECT_EQ(convert_unit(2, "pc cm^-3", "pc cm^-3"), Rational(2));
  EXPECT_EQ(invert_unit(invert_unit("MHz")), "MHz");
  EXPECT_TRUE(is_time_unit("1/MHz"));
  EXPECT_ERROR(convert_unit(1, "s", "Hz"), "'s' cannot be converted to 'Hz'");
}

TEST(Units, ReadAndWriteDates) {
  // From `date -u -d 2024-02-29T23:59:58 +%s`.
  EXPECT_EQ(parse_utc("2024-02-29 23:59:58.25Z"), Rational(1'709'251'198.25));
  EXPECT_EQ(format_utc(1'709'251'199 + Rational(9'999'999'996, 10'000'000'000)),
            "2024-03-01T00:00:00.000000000");
  EXPECT_EQ(format_utc(unix_from_mjd(Rational(1, 4))), "1858-11-17T06:00:00.000000000");
  for (const char* text :
       {"", "2023-02-29", "2024-1-1", "2024-01-01T25:00", "2024-01-01T00:00:00+02"}) {
    EXPECT_ERROR(parse_utc(text), "is not a UTC time");
  }
}

Header awkward_header() {
  return {.dtype = "ci4",
          .axes = {{"pol", 2, std::nullopt, "", {"X", "Y"}},
                   {"time", streamed,
                    Scale{1'700'000'000 + Rational(1, 196'000'000), Rational(5, 98)}, "s"},
                   {"", 4, Scale{1400, -0.5}, "MHz"}},
          .name = "caf\xe9 \"\xee\xbe\x80\".raw",
          .time_tag = ~std::uint64_t{1},
          .gulp_nframe = 7,
          .sideband = -1,
          .keys = {{"source_name", "Crab \u2605"},
                   {"nested", Value::Map{{"list", Value::List{1, 2.5, true, {}}}}}}};
}

TEST(Headers, SurviveJsonWhole) {
  EXPECT_EQ(Header::from_json(awkward_header().to_json()), awkward_header());
}

TEST(Headers, ReadTheOriginalsForm) {
  const Header header = Header::from_json(R"({"name": "a", "time_tag": 5, "refdm": 3.5, "_tensor": {
      "dtype": "f32", "shape": [2, -1, 4], "labels": ["pol", "time", "freq"],
      "scales": [null, [1700000000.0, 0.001], [1400.0, -0.5]], "units": [null, "s", "MHz"]}})");
  EXPECT_EQ(header.summary(), "f32 [pol=2, time, freq=4]");
  EXPECT_EQ(header.axis("time").scale, (Scale{1'700'000'000, Rational(1, 1000)}));
  EXPECT_EQ(header.nringlet(), 2);
  EXPECT_EQ(find(header.keys, "refdm"), Value(3.5));
}

TEST(Headers, AnEditedScaleWinsOverTheExactOne) {
  Value::Map map = awkward_header().to_map();
  Value::Map tensor = map["_tensor"].as_map();
  Value::List scales = tensor["scales"].as_list();
  scales[1] = Value::List{scales[1].as_list()[0], 0.25};
  tensor["scales"] = scales;
  map["_tensor"] = tensor;
  EXPECT_EQ(Header::from_map(map).axis("time").scale,
            (Scale{awkward_header().axis("time").scale->offset, Rational(1, 4)}));
}

TEST(Headers, NameWhatIsWrong) {
  const auto with_tensor = [](const std::string& tensor) {
    Header::from_json(R"({"_tensor": {)" + tensor + "}}");
  };
  EXPECT_ERROR(Header::from_json("{"), "not valid JSON");
  EXPECT_ERROR(Header::from_json("{}"), "no '_tensor'");
  EXPECT_ERROR(with_tensor(R"("dtype": "f32", "shape": [4])"),
               "exactly one axis must be the frame axis");
  EXPECT_ERROR(with_tensor(R"("dtype": "f32", "shape": [-1, 0])"), "has length 0");
  EXPECT_ERROR(with_tensor(R"("dtype": "f32", "shape": [-1], "labels": [])"), "one entry for each");
  EXPECT_ERROR(with_tensor(R"("dtype": 3, "shape": [-1])"), "dtype: expected text");
  EXPECT_ERROR(awkward_header().index_of("freq"), "no axis 'freq' in ci4 [pol=2, time, 4]");
}

}  // namespace
}  // namespace bifrost::test
