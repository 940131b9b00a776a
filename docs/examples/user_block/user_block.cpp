// Two blocks of your own, in a program built against an installed Bifrost.
#include <bifrost/bifrost.hpp>
#include <iostream>

namespace bf = bifrost;

// A block that needs its neighbouring frames: the change from each frame to the next.
class Difference : public bf::TransformBlock {
 public:
  bf::Index overlap_nframe() const override { return 1; }

  void on_data(const bf::ReadGulp& in, bf::WriteGulp& out) override {
    const auto before = in.values<float>();
    const auto change = out.values<float>();
    const std::size_t frame_size = before.size() - change.size();
    for (std::size_t i = 0; i < change.size(); ++i) change[i] = before[i + frame_size] - before[i];
  }
};

// A block with no state can be a kernel, which is fused with its neighbours and run on all cores.
class Clip : public bf::OperationBlock {
 public:
  explicit Clip(float limit) : limit_(limit) {}

  void on_sequence(bf::Plan& plan) override {
    plan.add_kernel(
        plan.header(), {},
        [limit = limit_](const bf::ArrayView& in, const bf::ArrayView& out, const bf::Box&) {
          std::ranges::transform(in.values<const float>(), out.values<float>().begin(),
                                 [&](float value) { return std::min(value, limit); });
        });
  }

 private:
  float limit_;
};

int main() try {
  bf::Pipeline pipeline;
  bf::BlockChainer bc(pipeline);
  const bf::Header header{.dtype = "f32", .axes = {{"time"}}, .gulp_nframe = 4};
  bc.source(header, [](bf::WriteGulp& out) {
    bf::Index frame = out.first_frame();
    for (float& square : out.values<float>()) {
      square = static_cast<float>(frame * frame);
      ++frame;
    }
    return std::min(out.nframe(), 10 - out.first_frame());
  });
  bc.add<Difference>();
  bc.add<Clip>(12.0F);
  bc.sink([](const bf::ReadGulp& in) {
    for (const float value : in.values<float>()) std::cout << value << '\n';
  });
  pipeline.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
