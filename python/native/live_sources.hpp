#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "fxpart/source_screen.hpp"
#include "live_objects.hpp"

namespace fxpart::python {

/// Reads the source metadata of live nodes: both stacks and `torch_fn`.
///
/// Every node has its own dicts, tuples and strings, so reading them mostly waits for memory. This takes a
/// block of nodes and follows their pointers one level at a time, which overlaps the waits.
class SourceReader {
 public:
  static constexpr std::size_t block_size = 32;

  explicit SourceReader(ObjectReader& objects) : objects_(objects) {}

  /// Starts a block. It has the `meta` of each node, or null for one that will not be asked about. What is
  /// malformed raises BadNode only when its node is asked about.
  void fetch(std::span<PyObject* const> metas);
  /// Only what a SourceScreen reads. It is valid until the next call.
  MetadataView names(std::size_t index);

  /// Readies the block for `sources`. With a screen, that may leave out the frames that it does not need.
  void fetch_details(const SourceScreen* screen);
  Metadata sources(std::size_t index);

 private:
  /// The objects are borrowed, and null if absent.
  struct Found {
    PyObject* modules = nullptr;
    PyObject* source_stack = nullptr;
    PyObject* torch_fn = nullptr;
    std::size_t first_frame = 0;
    std::size_t frame_count = 0;
  };
  struct Frame {
    PyObject* key = nullptr;
    PyObject* pair = nullptr;
    bool is_needed = true;
  };

  [[nodiscard]] std::span<const Frame> frames_of(const Found& found) const;
  SourceFrame source_frame(PyObject* pair, const char* place);
  std::vector<ModuleFrame> module_stack(std::span<const Frame> frames, bool keeps_all);

  ObjectReader& objects_;
  Key nn_module_stack_{"nn_module_stack"}, source_fn_stack_{"source_fn_stack"}, torch_fn_{"torch_fn"};
  std::vector<Found> found_;
  std::vector<Frame> frames_;
  /// What `names` returns views of.
  std::vector<ModuleFrame> class_names_;
  SourceFrame last_source_;
  std::vector<ModuleFrame> frames_as_read_;
};

}  // namespace fxpart::python
