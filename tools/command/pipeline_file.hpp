#pragma once

#include <bifrost/blocks/script/pipeline_file.hpp>
#include <bifrost/tools/command/commands.hpp>

namespace bifrost::command {

detail::PipelineFile open_pipeline_file(const FileArguments& arguments);

}  // namespace bifrost::command
