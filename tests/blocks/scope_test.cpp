#include <sys/socket.h>

#include <bifrost/blocks/monitor/scope_block.hpp>
#include <bifrost/blocks/net/transport/address.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <thread>

namespace bifrost::test {
namespace {

using detail::monitor::ScopeBlock;

ScopeBlock::Lines lines_shown(const Sequence& input, const ScopeOptions& options) {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_source(chain, {input});
  auto& scope = static_cast<ScopeBlock&>(chain.blocks.scope(options, {.guarantee = true}));
  scope.switch_on();
  pipeline.run();
  return scope.lines(0, 0);
}

std::string try_waterfall(Random& random) {
  const DType dtype = pick_one<DType>(random, {"f32", "u8", "i16", "ci8", "ci4", "cf32"});
  const Index nchan = pick_one<Index>(random, {2, 7, 64, 513, 1030});
  const Index nframe = pick(random, 1, 24);
  const Index line_nframe = pick(random, 1, 5);
  std::vector<Axis> axes{{"time"}, {"freq", nchan}, {"pol", pick_one<Index>(random, {1, 2, 4})}};
  std::ranges::shuffle(axes, random);
  Sequence input{{.dtype = dtype, .axes = axes, .gulp_nframe = pick(random, 1, 20)}, {}};
  const std::array place{input.header.index_of("time"), input.header.index_of("freq"),
                         input.header.index_of("pol")};
  input.data = random_tensor(random, dtype, input.header.shape(nframe));
  const Box lost = Box::whole(input.data.shape)
                       .with(place[0], nframe / 2, pick(random, 1, nframe - nframe / 2))
                       .with(place[1], 1, nchan / 2);
  if (pick(random, 0, 1) == 0) input.gaps = {{lost}};
  const bool squares = pick(random, 0, 1) == 0;
  const ScopeBlock::Lines lines =
      lines_shown(input, {.line_nframe = line_nframe, .power = squares});

  const Index width = (nchan + 511) / 512;
  const Shape shape{nframe / line_nframe, (nchan + width - 1) / width};
  if (std::ssize(lines.values) != shape.product()) return "the number of cells is wrong";
  const Tensor missing = input.missing();
  const Index npol = input.data.shape[place[2]] == 2 ? 2 : 1;
  constexpr double none = -12345;
  const Tensor expected(shape, [&](const Shape& cell) {
    double sum = 0;
    double count = 0;
    for (Index k = 0; k < line_nframe * width * npol; ++k) {
      Shape at{0, 0, 0};
      at[place[0]] = cell[0] * line_nframe + k % line_nframe;
      at[place[1]] = cell[1] * width + k / line_nframe % width;
      at[place[2]] = k / line_nframe / width;
      if (at[place[1]] >= nchan || missing[at] == 1.0) continue;
      sum += squares || dtype.is_complex() ? std::norm(input.data[at]) : input.data[at].real();
      ++count;
    }
    return count > 0 ? sum / count : none;
  });
  const auto shown = [&](const Shape& cell) {
    const float value = lines.values[cell[0] * shape[1] + cell[1]];
    return std::isnan(value) ? none : value;
  };
  return difference({shape, shown}, expected, 1e-6);
}

TEST(ScopeProperties, ACellIsTheMeanOfItsValidSamples) { for_random_cases(try_waterfall); }

TEST(ScopeBlock, KeepsTheLatestLinesOfLargeFramesWithTheirCoordinates) {
  const Sequence input{
      {.dtype = "f32",
       .axes = {{"time", streamed, Scale{Rational(3'400'000'001, 2), Rational(1, 4)}, "s"},
                {"freq", 40, Scale{1500, -2}, "MHz"},
                {"fine_time", 1000, Scale{0, Rational(1, 4000)}, "s"}},
       .gulp_nframe = 3},
      {{20, 40, 1000}, [](const Shape& at) { return static_cast<double>(100 * at[0] + at[1]); }}};
  const ScopeBlock::Lines lines = lines_shown(input, {.seconds = 4});
  EXPECT_EQ(lines.description.at("first_line"), Value(4));
  EXPECT_EQ(lines.description.at("lines").to_json(),
            R"({"first":0.5,"origin":1700000000,"step":0.25,"unit":"s"})");
  EXPECT_EQ(
      lines.description.at("channels").to_json(),
      R"({"count":40,"first":1500.0,"label":"freq","per_column":1,"step":-2.0,"unit":"MHz"})");
  ASSERT_EQ(lines.values.size(), 16U * 40);
  for (Index i = 0; i < std::ssize(lines.values); ++i)
    ASSERT_EQ(lines.values[i], 100 * (4 + i / 40) + i % 40);
}

detail::Descriptor ask(const Server& server, const std::string& request) {
  const detail::net::Address address(server.url().substr(7, server.url().size() - 8));
  detail::Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  EXPECT_EQ(connect(socket.get(), address.get(), address.size()), 0);
  send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  return socket;
}

std::string answer_on(const detail::Descriptor& socket) {
  std::string text;
  std::array<char, 4096> bytes{};
  for (ssize_t count = 0; (count = recv(socket.get(), bytes.data(), bytes.size(), 0)) > 0;)
    text.append(bytes.data(), count);
  return text;
}

TEST(Server, AnswersWhileDataFlowAndViewersThatNeverReadHoldNothingUp) {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  chain.source({.dtype = "u8", .axes = {{"time"}, {"freq", 512}}, .gulp_nframe = 64},
               [](WriteGulp& out) { return out.nframe(); });
  chain.blocks.quantize("i16");
  chain.blocks.scope();
  std::optional<Server> server(std::in_place, pipeline);
  const std::jthread runner([&] { pipeline.run(); });
  wait_until([&] { return status_of(pipeline, "scope_0").frames_in > 512; });

  std::vector<detail::Descriptor> idlers;
  for (int i = 0; i < 20; ++i)
    idlers.push_back(ask(*server, i % 2 == 0 ? "GET /scope HTTP/1.1\r\n\r\n" : "GET /sco"));
  const Index before = status_of(pipeline, "scope_0").frames_in;
  wait_until([&] { return status_of(pipeline, "scope_0").frames_in > before + 2000; });
  const std::string body = R"({"block": "quantize_0", "values": {"scale": 3}, "timeout_s": 1e6})";
  EXPECT_THAT(
      answer_on(ask(
          *server,
          fmt::format(
              "POST /change HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n{}",
              server->token(), body.size(), body))),
      testing::HasSubstr(R"("outcome":"applied")"));
  EXPECT_THAT(answer_on(ask(*server, "GET /metrics HTTP/1.1\r\n\r\n")),
              testing::HasSubstr("bifrost_running{pipeline=\"pipeline\"} 1\n"));
  server.reset();
  pipeline.shutdown();
}

}  // namespace
}  // namespace bifrost::test
