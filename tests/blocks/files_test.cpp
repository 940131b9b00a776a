#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/reference.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <cstdlib>

// What only the library can ask of the file blocks. tests/tools checks the bytes of each format
// against independent readers and writers.
namespace bifrost::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Axis times{"time", streamed, Scale{1'700'000'000, Rational(1, 8000)}, "s"};
const Axis channels{"freq", 8, Scale{1400, -0.5}, "MHz"};

class Files : public testing::Test {
 protected:
  Sequence make(DType dtype, const std::vector<Axis>& axes, Index nframe,
                const std::string& name = "data") {
    const Header header{.dtype = dtype, .axes = axes, .name = name, .gulp_nframe = 3};
    return {header, random_tensor(random, dtype, header.shape(nframe))};
  }

  static void write(const std::vector<Sequence>& sequences, const std::string& block,
                    const Value::Map& arguments) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    add_source(chain, sequences);
    chain.add(block, arguments);
    pipeline.run();
  }

  static std::vector<Sequence> read(const Paths& files, const ReadOptions& options = {}) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    chain.blocks.read_file(files, options);
    const Collector& collector = chain.add<Collector>();
    pipeline.run();
    return collector.sequences;
  }

  Random random{1};
  TemporaryFolder folder;
};

TEST_F(Files, EachSequenceGetsItsOwnFileInsideTheFolderAndComesBack) {
  const std::vector sequences{make("u16", {times, channels}, 10, "../../escape"),
                              make("i8", {channels, times}, 7, "/escape"),
                              make("f32", {times, {"pol", 2}}, 5, "..")};
  write(sequences, "write_sigproc", {{"path", folder.path()}});
  ASSERT_THAT(folder.names(), ElementsAre("escape.1.fil", "escape.fil", "unnamed.tim"));
  const auto back = read({folder / "escape.fil", folder / "escape.1.fil", folder / "unnamed.tim"},
                         {.gulp_nframe = 4});
  ASSERT_EQ(back.size(), 3U);
  EXPECT_EQ(back[0].data.values, sequences[0].data.values);
  EXPECT_EQ(back[1].data.values, reference::transpose(sequences[1].data, {1, 0}).values);
  EXPECT_EQ(back[1].header.summary(), "i8 [time, pol=1, freq=8]");
  EXPECT_EQ(back[1].header.axis("freq"), channels);
  EXPECT_EQ(back[2].data.values, sequences[2].data.values);
  EXPECT_EQ(find(back[2].header.keys, "coord_frame"), Value("topocentric"));
}

TEST_F(Files, FramesSmallerThanAByteSurviveEveryGulpEdge) {
  for (const Index nbit : {1, 2, 4}) {
    Sequence series = make(DType("u8").with_nbit(static_cast<int>(nbit)), {times}, 37);
    series.header.dtype = "u8";
    write({series}, "write_sigproc", {{"filename", folder / "x.tim"}, {"nbits", nbit}});
    EXPECT_EQ(read({folder / "x.tim"}, {.gulp_nframe = 3}).at(0).data.values, series.data.values);
    EXPECT_ERROR(read({folder / "x.tim"}, {.unpack = false}), "a ring needs whole bytes");
  }
}

TEST_F(Files, PackedFramesCanStayPacked) {
  const Sequence packed = make("u2", {times, channels}, 11);
  write({packed}, "write_sigproc", {{"filename", folder / "x.fil"}});
  const Sequence back = read({folder / "x.fil"}, {.unpack = false}).at(0);
  EXPECT_EQ(back.header.dtype, DType("u2"));
  EXPECT_EQ(back.data.values, packed.data.values);
}

TEST_F(Files, BeamsTrialsProfilesAndBatchesGoToSeparateFiles) {
  const Sequence trials =
      make("f32", {{"dispersion", 2, Scale{10, 2.5}, "pc cm^-3"}, times, {"pol", 1}}, 5, "d");
  write({make("u8", {{"beam", 2}, times, channels}, 5, "b"), trials,
         make("f32", {times, channels, {"phase", 4}}, 2, "p")},
        "write_sigproc", {{"path", folder.path()}});
  write({make("i16", {{"batch", 2}, times, {"pol", 2}}, 5, "w")}, "write_wav",
        {{"path", folder.path()}});
  EXPECT_THAT(folder.names(),
              ElementsAre("b.000001of.000002.fil", "b.000002of.000002.fil", "d.000010.00.tim",
                          "d.000012.50.tim", "p.1700000000.000000.tim", "p.1700000000.000125.tim",
                          "w.000000000.tim.wav", "w.000000001.tim.wav"));
  const Sequence second = read({folder / "d.000012.50.tim"}).at(0);
  EXPECT_EQ(second.data.values, reference::slice(trials.data, 0, 1, 2).values);
  EXPECT_EQ(find(second.header.keys, "refdm"), Value(12.5));
}

TEST_F(Files, AScanOfSeveralFilesIsOneSequenceAndAnotherScanIsAnother) {
  Sequence scan = make("ci8", {times, channels, {"pol", 2}}, 100);
  scan.header.sideband = -1;
  write({scan}, "write_guppi_raw",
        {{"path", folder.path()}, {"block_nsample", 16}, {"blocks_per_file", 3}});
  ASSERT_THAT(folder.names(), ElementsAre("data.0000.raw", "data.0001.raw", "data.0002.raw"));
  const auto back = read({folder / "data.0000.raw", folder / "data.0001.raw",
                          folder / "data.0002.raw", folder / "data.0001.raw"});
  ASSERT_EQ(back.size(), 2U);
  EXPECT_EQ(reference::transpose(back[0].data, {0, 2, 1, 3}).values, scan.data.values);
  EXPECT_EQ(back[0].header.axis("freq"), channels);
  EXPECT_EQ(back[1].header.axis("time").scale->offset, times.scale->at(48));
  EXPECT_EQ(back[0].header.time_tag, std::uint64_t{1'700'000'000} << 32);
}

TEST_F(Files, WritersReportGapsAndForgetAnOldReport) {
  const CapturedLog log;
  Sequence holed = make("f32", {times, channels}, 20);
  holed.gaps = {{{{2, 0}, {5, 8}}}, {{{10, 4}, {1, 2}}, 0.5}};
  write({holed}, "write_npy", {{"filename", folder / "x.npy"}});
  EXPECT_EQ(file_contents(folder / "x.npy.gaps.csv"),
            "first_time,count_time,first_freq,count_freq,missing\n2,5,0,8,1\n10,1,4,2,0.5\n");
  EXPECT_THAT(log.text(), HasSubstr("25.6% of the samples"));
  write({make("f32", {times, channels}, 20)}, "write_npy", {{"filename", folder / "x.npy"}});
  EXPECT_THAT(folder.names(), ElementsAre("x.npy"));
}

TEST_F(Files, AFailureElsewhereLeavesNoFileAndKeepsTheOldOne) {
  write({make("i16", {times}, 5)}, "write_wav", {{"filename", folder / "x.wav"}});
  const std::string before = file_contents(folder / "x.wav");
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_source(chain, {make("i16", {times}, 500)});
  chain.transform([](const ReadGulp& in, WriteGulp& out) {
    copy(in.data(), in.first_frame() < 300 ? out.data() : Array());
  });
  chain.blocks.write_wav({.filename = folder / "x.wav"});
  chain.blocks.write_sigproc({.path = folder.path()});
  EXPECT_ERROR(pipeline.run(), "transform_0");
  EXPECT_THAT(folder.names(), ElementsAre("x.wav"));
  EXPECT_EQ(file_contents(folder / "x.wav"), before);
}

TEST_F(Files, WritersSayWhatTheyCannotHold) {
  const Value::Map here{{"path", folder.path()}};
  EXPECT_ERROR(write({make("cf32", {times}, 4)}, "write_sigproc", here), "use detect");
  EXPECT_ERROR(write({make("f32", {times, {"station", 3}}, 4)}, "write_sigproc", here),
               "no place for axis 'station'");
  EXPECT_ERROR(write({make("f32", {{"time"}}, 4)}, "write_wav", here), "give the sample rate");
  EXPECT_ERROR(write({make("f32", {times}, 4)}, "write_guppi_raw", here), "complex voltages");
  EXPECT_ERROR(write({make("ci8", {times, channels}, 4)}, "write_guppi_raw", here),
               "these are reversed");
  EXPECT_ERROR(write({make("ci16", {times}, 40)}, "write_guppi_raw",
                     {{"path", folder.path()}, {"nbits", 4}}),
               "does not fit in the range from -8 to 7");
  EXPECT_TRUE(folder.names().empty());
}

TEST_F(Files, AReaderRefusesAnotherFormat) {
  write({make("i16", {times}, 5)}, "write_wav", {{"filename", folder / "x.fil"}});
  Pipeline pipeline;
  BlockChainer(pipeline).blocks.read_sigproc({folder / "x.fil"});
  EXPECT_ERROR(pipeline.run(), "x.fil: it is WAV, not SIGPROC");
}

TEST(Serialize, DataFilesThatHaveTheirNamesHaveTheirGapsToo) {
  const CapturedLog log;
  const TemporaryFolder folder;
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  chain.source(counting(0, 4).header, [&](WriteGulp& out) {
    out.flag_frames(1, 1);
    if (out.first_frame() < 8) return out.nframe();
    wait_until([&] { return std::filesystem::exists(folder.path() + "/x.bf.000000000000.dat"); });
    throw Error("on purpose");
  });
  chain.blocks.serialize({.filename = folder.path() + "/x.bf", .max_file_size = 16});
  EXPECT_ERROR(pipeline.run(), "on purpose");
  EXPECT_THAT(file_contents(folder.path() + "/x.bf.json.gaps.csv"),
              testing::HasSubstr("\n1,1,1\n"));
}

TEST(Serialize, WritesTheDataFilesOfTheOriginalBifrost) {
  const char* data = std::getenv("BIFROST_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "BIFROST_TEST_DATA does not name the folder of sample files";
  const std::string theirs = std::string(data) + "/serialize/";
  const TemporaryFolder ours;
  for (const auto& [name, nbyte] : {std::pair("/plain.bf", 256), {"/ringlets.bf", 128}}) {
    Pipeline pipeline;
    BlockChainer chain(pipeline);
    chain.blocks.deserialize({theirs + name}, {.gulp_nframe = 4});
    chain.blocks.serialize({.filename = ours.path() + name, .max_file_size = nbyte});
    pipeline.run();
  }
  EXPECT_EQ(ours.names().size(), 11);
  for (const std::string& name : ours.names()) {
    const std::string own = file_contents(ours.path() + "/" + name);
    if (name.ends_with(".dat")) {
      EXPECT_EQ(own, file_contents(theirs + name)) << name;
    } else {
      const Value::Map tensor =
          Value::from_json(file_contents(theirs + name)).as_map().at("_tensor").as_map();
      for (const char* key : {"shape", "dtype", "labels", "units"})
        EXPECT_EQ(Value::from_json(own).as_map().at("_tensor").as_map().at(key), tensor.at(key));
    }
  }
}

}  // namespace
}  // namespace bifrost::test
