// A block of your own for pipeline files. It spends a set time on each gulp, which shows what a
// slow block does to a pipeline and to the monitors.
#include <algorithm>
#include <bifrost/bifrost.hpp>
#include <cstring>

namespace bf = bifrost;

namespace {

struct Options {
  double seconds = 0.01;
};

class Throttle : public bf::TransformBlock {
 public:
  explicit Throttle(const Options& options) : seconds_(options.seconds) {
    check();
    declare_live("seconds", seconds_);
  }

  std::string type() const override { return "throttle"; }

  bf::Header on_sequence(const bf::Header& input) override {
    if (input.frame_axis() != 0) throw bf::Error("it needs the frame axis first");
    publish_log("setup", {{"gulp_nframe", input.gulp_nframe}});
    return input;
  }

  void on_data(const bf::ReadGulp& in, bf::WriteGulp& out) override {
    sleep_for(duration_cast<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds_)));
    std::memcpy(out.data().data(), in.data().data(), in.data().nbyte());
  }

 private:
  void on_change(bf::Index /*frame*/) override { check(); }
  void check() const {
    if (seconds_ < 0 || seconds_ > 3600) throw bf::Error("seconds must be from 0 to 3600");
  }

  double seconds_;
};

const bf::Registration throttle =
    bf::Declare<Options>("throttle", bf::BlockKind::transform, "Passes a stream on, slowly.")
        .optional("seconds", &Options::seconds, "The time for each gulp", "s")
        .live()
        .made_by([](const Options& options) { return std::make_unique<Throttle>(options); });

}  // namespace
