#pragma once

#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>

namespace bifrost::detail {

/// A file whose samples are one array. A format's constructor fills in `stored_`.
class DenseRecording : public JoinableRecording {
 public:
  void will_read(Range /*frames*/) final { file_.reopen(); }
  void rest() final { file_.close(); }
  void read(const Box& box, const ArrayView& out) const final {
    stored_.read(file_, box.begin, out);
  }

 protected:
  DenseRecording(std::string format, InputFile file)
      : JoinableRecording(std::move(format), file.path()), file_(std::move(file)) {}

  void on_new_axis() override { stored_.strides.push_back(1); }

  InputFile file_;
  StoredArray stored_;
};

}  // namespace bifrost::detail
