#pragma once

#include <bifrost/blocks/pipeline/block.hpp>

namespace bifrost {

using SourceFunction = std::function<Index(WriteGulp& out)>;
using HeaderFunction = std::function<Header(Header header)>;
using TransformFunction = std::function<void(const ReadGulp& in, WriteGulp& out)>;
using SinkFunction = std::function<void(const ReadGulp& in)>;
using PlanFunction = std::function<void(Plan& plan)>;

/// Gives one sequence for each header.
std::unique_ptr<Block> make_source(std::vector<Header> headers, SourceFunction on_data);
/// An empty `on_sequence` keeps the header.
std::unique_ptr<Block> make_transform(HeaderFunction on_sequence, TransformFunction on_data);
/// Its gulps stay in their stream's space, even if that is `cuda`.
std::unique_ptr<Block> make_device_transform(HeaderFunction on_sequence, TransformFunction on_data);
std::unique_ptr<Block> make_sink(SinkFunction on_data);
std::unique_ptr<Block> make_operation(std::string type, PlanFunction on_sequence,
                                      std::optional<Space> output_space = std::nullopt);

}  // namespace bifrost
