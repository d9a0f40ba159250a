#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fxpart/source_screen.hpp"
#include "live_objects.hpp"

namespace fxpart::python {

/// How much of a node is converted.
enum class Extent : std::uint8_t {
  omitted,
  stand_in,  ///< Only its name, and whether it is a `get_attr`.
  bare,      ///< All but its arguments.
  whole,
};

/// The nodes of a live graph that one question about sources needs, as SourceScreen describes them.
class Excerpt {
 public:
  struct Options {
    /// Whether the screen is also asked about the nodes that are no calls.
    bool screens_all = false;
    /// Whether the converted graph must give the right boundaries. If not, ask `boundary` for them.
    bool keeps_boundaries = true;
  };

  struct Entry {
    Extent extent = Extent::omitted;
    Op op = Op::placeholder;
    bool is_getitem = false;
    /// Whether its operator takes only tensors and constants, and runs no other operator.
    bool is_plain_operator = false;
    /// Whether a node that is not converted whole reads it.
    bool escapes = false;
    /// The converter sets these two.
    bool is_state = false;
    bool names_graph = false;
  };

  struct Boundary {
    py::list input_nodes, output_nodes, params;
  };

  /// Unset if a node is faulty, or one that is needed is out of order. Converting the whole graph then
  /// reports the fault or sorts the nodes.
  static std::optional<Excerpt> choose(const py::list& nodes, SourceScreen& screen, Options options,
                                       ObjectReader& reader);

  Entry& operator[](std::size_t position) { return entries_[position]; }
  /// Without the stand-ins.
  [[nodiscard]] std::size_t needed_count() const { return needed_.size(); }
  /// Null for a node of another graph.
  Entry* find(py::handle node);

  /// What `make_region` gives for these needed nodes on the whole graph.
  Boundary boundary(const py::list& members);

 private:
  class Chooser;

  /// A needed node's inputs are `edges_[first, middle)`, and its users are `edges_[middle, last)`.
  struct Edges {
    std::uint32_t first = 0, middle = 0, last = 0;
  };

  explicit Excerpt(const py::list& nodes);
  /// The slot that holds the node, or the free one that would.
  std::uint32_t& slot_of(const PyObject* node);
  [[nodiscard]] std::span<const std::uint32_t> inputs_of(std::size_t position) const;
  [[nodiscard]] std::span<const std::uint32_t> users_of(std::size_t position) const;

  py::list list_;
  std::span<PyObject* const> nodes_;
  std::vector<Entry> entries_;
  /// Positions, in the order in which they were found to be needed.
  std::vector<std::uint32_t> needed_;
  /// Positions by address, with open addressing. std::unordered_map would take a third of the scan.
  std::vector<std::uint32_t> slots_;
  std::vector<Edges> edge_ranges_;
  std::vector<std::uint32_t> edges_;
  /// By position: `stamp_` for a member of the latest region, and one more for an input that it has listed.
  std::vector<std::uint32_t> marks_;
  std::uint32_t stamp_ = 0;
};

}  // namespace fxpart::python
