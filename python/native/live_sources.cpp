#include "live_sources.hpp"

#include <algorithm>

namespace fxpart::python {
namespace {

constexpr const char* in_modules = "each entry of nn_module_stack";
constexpr const char* in_sources = "each entry of source_fn_stack";

/// A string's header, and the first of the text that follows it.
void prefetch_text(const PyObject* text) { prefetch(text, 2); }

[[noreturn]] void refuse_pair(py::handle pair, const char* place) {
  throw BadNode(std::string(place) + " should hold a name and a callable, not " +
                std::string(py::repr(pair)));
}

inline std::span<PyObject* const> halves_of(PyObject* pair, const char* place) {
  const auto halves = items_of(pair);
  if (halves.size() != 2) refuse_pair(pair, place);
  return halves;
}

inline std::span<PyObject* const> items_if_any(PyObject* object) {
  return object != nullptr ? items_of(object) : std::span<PyObject* const>();
}

}  // namespace

void SourceReader::fetch(std::span<PyObject* const> metas) {
  found_.assign(metas.size(), {});
  frames_.clear();
  for (PyObject* meta : metas) prefetch_contents(meta);
  for (std::size_t i = 0; i < metas.size(); ++i) {
    if (metas[i] == nullptr || PyDict_Check(metas[i]) == 0) continue;
    const Found& found = found_[i] = {.modules = nn_module_stack_.peek(metas[i]),
                                      .source_stack = source_fn_stack_.peek(metas[i]),
                                      .torch_fn = torch_fn_.peek(metas[i])};
    for (const PyObject* object : {found.modules, found.source_stack, found.torch_fn}) prefetch(object, 1);
  }
  for (const Found& found : found_) {
    prefetch_contents(found.modules);
    prefetch_contents(found.source_stack);
    for (const PyObject* half : items_if_any(found.torch_fn)) prefetch(half, 1);
  }
  for (Found& found : found_) {
    for (const PyObject* pair : items_if_any(found.source_stack)) prefetch(pair, 1);
    if (found.modules == nullptr || PyDict_Check(found.modules) == 0) continue;
    found.first_frame = frames_.size();
    found.frame_count = static_cast<std::size_t>(PyDict_GET_SIZE(found.modules));
    Py_ssize_t position = 0;
    for (std::size_t i = 0; i < found.frame_count; ++i) {
      Frame& frame = frames_.emplace_back();
      PyDict_Next(found.modules, &position, &frame.key, &frame.pair);
      prefetch(frame.pair, 1);
    }
  }
  for (const Frame& frame : frames_) {
    if (const auto halves = items_of(frame.pair); !halves.empty()) prefetch_text(halves.back());
  }
}

std::span<const SourceReader::Frame> SourceReader::frames_of(const Found& found) const {
  if (found.modules != nullptr && PyDict_Check(found.modules) == 0)
    throw BadNode("nn_module_stack should be a dict, not " + std::string(py::repr(found.modules)));
  return std::span(frames_).subspan(found.first_frame, found.frame_count);
}

SourceFrame SourceReader::source_frame(PyObject* pair, const char* place) {
  const auto halves = halves_of(pair, place);
  return {objects_.text(halves[0]), objects_.name(halves[1])};
}

MetadataView SourceReader::names(std::size_t index) {
  const Found& found = found_[index];
  MetadataView view;
  for (PyObject* pair : items_if_any(found.source_stack)) {
    last_source_.callable = objects_.name(halves_of(pair, in_sources)[1]);
    view.source_fn_stack = {&last_source_, 1};
  }
  if (found.torch_fn != nullptr) view.torch_fn = source_frame(found.torch_fn, "torch_fn");
  const std::span<const Frame> frames = frames_of(found);
  if (class_names_.size() < frames.size()) class_names_.resize(frames.size());
  for (std::size_t i = 0; i < frames.size(); ++i)
    class_names_[i].class_name = objects_.name(halves_of(frames[i].pair, in_modules)[1]);
  view.nn_module_stack = std::span(class_names_).first(frames.size());
  return view;
}

void SourceReader::fetch_details(const SourceScreen* screen) {
  for (const Found& found : found_) {
    for (PyObject* pair : items_if_any(found.source_stack))
      std::ranges::for_each(items_of(pair), prefetch_text);
    std::ranges::for_each(items_if_any(found.torch_fn), prefetch_text);
    for (std::size_t i = 0; i < found.frame_count; ++i) {
      Frame& frame = frames_[found.first_frame + i];
      const auto halves = items_of(frame.pair);
      if (halves.size() != 2) continue;
      const bool is_innermost = i + 1 == found.frame_count;
      frame.is_needed = screen == nullptr || is_innermost || screen->needs_frame(objects_.name(halves[1]));
      if (!frame.is_needed) continue;
      prefetch_text(frame.key);
      prefetch_text(halves[0]);
    }
  }
}

Metadata SourceReader::sources(std::size_t index) {
  const Found& found = found_[index];
  Metadata metadata;
  for (PyObject* pair : items_if_any(found.source_stack))
    metadata.source_fn_stack.push_back(source_frame(pair, in_sources));
  if (found.torch_fn != nullptr) metadata.torch_fn = source_frame(found.torch_fn, "torch_fn");
  metadata.nn_module_stack = module_stack(frames_of(found), false);
  return metadata;
}

std::vector<ModuleFrame> SourceReader::module_stack(std::span<const Frame> frames, bool keeps_all) {
  frames_as_read_.clear();
  for (const Frame& frame : frames) {
    if (!frame.is_needed && !keeps_all) continue;
    const auto [path, class_name] = source_frame(frame.pair, in_modules);
    frames_as_read_.push_back({objects_.text(frame.key), path, class_name});
  }
  std::vector<ModuleFrame> stack = frames_as_read_;
  objects_.module_paths.normalize(stack);
  // How a path is rewritten depends on the frames before it.
  if (frames_as_read_.size() < frames.size() && stack != frames_as_read_) return module_stack(frames, true);
  return stack;
}

}  // namespace fxpart::python
