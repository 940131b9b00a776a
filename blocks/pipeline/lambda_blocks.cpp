#include <bifrost/blocks/pipeline/lambda_blocks.hpp>

namespace bifrost {
namespace {

class LambdaSource final : public SourceBlock {
 public:
  LambdaSource(std::vector<Header> headers, SourceFunction fill)
      : headers_(std::move(headers)), fill_(std::move(fill)) {}

  std::string type() const override { return "source"; }
  std::optional<Header> next_sequence() override {
    return next_ < headers_.size() ? std::optional(headers_[next_++]) : std::nullopt;
  }
  Index on_data(WriteGulp& out) override { return fill_(out); }

 private:
  std::vector<Header> headers_;
  SourceFunction fill_;
  std::size_t next_ = 0;
};

class LambdaTransform final : public TransformBlock {
 public:
  LambdaTransform(HeaderFunction describe, TransformFunction work, bool on_device)
      : describe_(std::move(describe)), work_(std::move(work)), on_device_(on_device) {}

  bool takes_device_memory() const override { return on_device_; }

  std::string type() const override { return "transform"; }
  Header on_sequence(const Header& input) override { return describe_ ? describe_(input) : input; }
  void on_data(const ReadGulp& in, WriteGulp& out) override { work_(in, out); }

 private:
  HeaderFunction describe_;
  TransformFunction work_;
  bool on_device_;
};

class LambdaSink final : public SinkBlock {
 public:
  explicit LambdaSink(SinkFunction consume) : consume_(std::move(consume)) {}

  std::string type() const override { return "sink"; }
  void on_data(const ReadGulp& in) override { consume_(in); }

 private:
  SinkFunction consume_;
};

class LambdaOperation final : public OperationBlock {
 public:
  LambdaOperation(std::string type, PlanFunction extend, std::optional<Space> space)
      : type_(std::move(type)), extend_(std::move(extend)), space_(space) {}

  std::string type() const override { return type_; }
  std::optional<Space> output_space() const override { return space_; }
  void on_sequence(Plan& plan) override { extend_(plan); }

 private:
  std::string type_;
  PlanFunction extend_;
  std::optional<Space> space_;
};

}  // namespace

std::unique_ptr<Block> make_source(std::vector<Header> headers, SourceFunction on_data) {
  return std::make_unique<LambdaSource>(std::move(headers), std::move(on_data));
}

std::unique_ptr<Block> make_transform(HeaderFunction on_sequence, TransformFunction on_data) {
  return std::make_unique<LambdaTransform>(std::move(on_sequence), std::move(on_data), false);
}

std::unique_ptr<Block> make_device_transform(HeaderFunction on_sequence,
                                             TransformFunction on_data) {
  return std::make_unique<LambdaTransform>(std::move(on_sequence), std::move(on_data), true);
}

std::unique_ptr<Block> make_sink(SinkFunction on_data) {
  return std::make_unique<LambdaSink>(std::move(on_data));
}

std::unique_ptr<Block> make_operation(std::string type, PlanFunction on_sequence,
                                      std::optional<Space> output_space) {
  return std::make_unique<LambdaOperation>(std::move(type), std::move(on_sequence), output_space);
}

}  // namespace bifrost
