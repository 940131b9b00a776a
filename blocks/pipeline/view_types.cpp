#include <bifrost/blocks/pipeline/registry.hpp>

namespace bifrost {
namespace {

struct Arguments {
  AxisRef axis = 0;
  AxisRef second_axis = 0;
  std::string label;
  std::optional<std::string> new_label;
  std::optional<Scale> scale;
  std::string units;
  std::optional<std::string> new_units;
  DType dtype;
  Index n = 1;
};

Declare<Arguments> declare(std::string name, std::string summary) {
  return {std::move(name), BlockKind::view, std::move(summary)};
}

const Registration rename_axis =
    declare("rename_axis", "Changes the label of an axis.")
        .required("old", &Arguments::axis, "The axis")
        .required("new", &Arguments::label, "Its new label")
        .made_by([](const Arguments& a) { return views::rename_axis(a.axis, a.label); });

const Registration reinterpret_axis =
    declare("reinterpret_axis", "Replaces the label, scale or units of an axis.")
        .required("axis", &Arguments::axis, "The axis")
        .optional("label", &Arguments::new_label, "Its new label")
        .optional("scale", &Arguments::scale, "Its new scale")
        .optional("units", &Arguments::new_units, "Its new units")
        .made_by([](const Arguments& a) {
          return views::reinterpret_axis(a.axis, a.new_label, a.scale, a.new_units);
        });

const Registration reverse_scale =
    declare("reverse_scale", "Negates the step of an axis.")
        .required("axis", &Arguments::axis, "The axis")
        .made_by([](const Arguments& a) { return views::reverse_scale(a.axis); });

const Registration add_axis =
    declare("add_axis", "Inserts an axis of length 1.")
        .required("axis", &Arguments::axis,
                  "Its position (-1 appends), or the label that it follows")
        .optional("label", &Arguments::label, "Its label")
        .optional("scale", &Arguments::scale, "Its scale")
        .optional("units", &Arguments::units, "Its units")
        .made_by(
            [](const Arguments& a) { return views::add_axis(a.axis, a.label, a.scale, a.units); });

const Registration delete_axis =
    declare("delete_axis",
            "Removes an axis of length 1. Its time or frequency is added to another axis of that "
            "kind; a last frequency goes to the keys cfreq and bw.")
        .required("axis", &Arguments::axis, "The axis")
        .made_by([](const Arguments& a) { return views::delete_axis(a.axis); });

const Registration astype =
    declare("astype", "Sees the same bytes as another type, and rescales the last axis.")
        .required("dtype", &Arguments::dtype, "The new type")
        .made_by([](const Arguments& a) { return views::astype(a.dtype); });

const Registration split_axis =
    declare("split_axis",
            "Splits an axis in two. On the frame axis, an incomplete last frame is dropped.")
        .required("axis", &Arguments::axis, "The axis")
        .required("n", &Arguments::n, "The length of the new, inner axis")
        .optional("label", &Arguments::label, "Its label; by default the old one plus _split")
        .made_by([](const Arguments& a) { return views::split_axis(a.axis, a.n, a.label); });

const Registration merge_axes =
    declare("merge_axes", "Joins two neighbouring axes whose scales fit together.")
        .required("axis1", &Arguments::axis, "The outer axis, which may be the frame axis")
        .required("axis2", &Arguments::second_axis, "The inner axis")
        .optional("label", &Arguments::label, "The new label; by default the outer one")
        .made_by(
            [](const Arguments& a) { return views::merge_axes(a.axis, a.second_axis, a.label); });

}  // namespace
}  // namespace bifrost
