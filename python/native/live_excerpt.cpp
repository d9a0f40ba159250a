#include "live_excerpt.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "live_sources.hpp"

namespace fxpart::python {
namespace {

constexpr std::uint32_t absent = std::numeric_limits<std::uint32_t>::max();

}  // namespace

class Excerpt::Chooser {
 public:
  Chooser(Excerpt& excerpt, SourceScreen& screen, Options options, ObjectReader& reader)
      : excerpt_(excerpt), screen_(screen), options_(options), reader_(reader), sources_(reader) {}

  /// Throws BadNode if the graph allows no excerpt.
  void run() {
    const std::span<PyObject* const> nodes = excerpt_.nodes_;
    for (std::uint32_t first = 0; first < nodes.size(); first += SourceReader::block_size)
      scan_block(first, std::min(SourceReader::block_size, nodes.size() - first));
    for (const std::uint32_t position : excerpt_.needed_)
      prefetch_contents(reader_.node_users.peek(nodes[position]));
    // Reading a node's edges may add to the list.
    std::size_t done = 0;
    while (done < excerpt_.needed_.size()) read_edges(excerpt_.needed_[done++]);
    for (const std::uint32_t position : excerpt_.needed_) mark_boundary(position);
  }

 private:
  void scan_block(std::uint32_t first, std::size_t count) {
    const std::span<PyObject* const> nodes = excerpt_.nodes_;
    metas_.assign(count, nullptr);
    for (std::size_t i = 0; i < count; ++i) {
      if (first + count + i < nodes.size()) prefetch(nodes[first + count + i], 3);
      PyObject* const node = nodes[first + i];
      const Op op = excerpt_[first + i].op = reader_.op_of(node);
      if (op == Op::get_attr) prefetch(reader_.node_users.peek(node), 1);
      if (op < Op::call_function && !options_.screens_all) continue;
      metas_[i] = reader_.node_meta.borrow(node);
      prefetch(metas_[i], 1);
    }
    sources_.fetch(metas_);
    for (std::uint32_t i = 0; i < count; ++i) scan(first + i, i);
  }

  void scan(std::uint32_t position, std::size_t in_block) {
    const py::handle node = excerpt_.nodes_[position];
    Entry& entry = excerpt_[position];
    entry.is_state = entry.op == Op::get_attr;
    const bool is_last = position + 1 == excerpt_.nodes_.size();
    if ((entry.op == Op::output) != is_last) throw BadNode("the output node is not last");
    if (entry.op == Op::get_attr && PyObject_Length(reader_.node_users.borrow(node)) == 0)
      need_if_graph(position);
    if (metas_[in_block] == nullptr) return;
    if (PyDict_Check(metas_[in_block]) == 0) throw BadNode("its meta is not a dict");

    bool is_needed = false;
    if (entry.op == Op::call_function || entry.op == Op::call_method) {
      const std::string_view name = reader_.name(reader_.node_target.borrow(node));
      entry.is_getitem = name.ends_with("operator.getitem");
      entry.is_plain_operator = name.starts_with("torch.ops.aten.");
      is_needed = screen_.needs(entry.op, name, sources_.names(in_block));
    } else if (options_.screens_all) {
      is_needed = screen_.needs(entry.op, "", sources_.names(in_block));
    }
    // The output node gains inputs, so it must be in no partition.
    if (is_last && is_needed) throw BadNode("the output node has a source");
    if (is_needed || entry.op == Op::call_module || (is_last && options_.keeps_boundaries)) need(position);
    if (!entry.is_plain_operator && !entry.is_getitem) need_graphs_among_inputs(position);
  }

  /// Looking only at what may run a graph saves reading the metadata of every weight.
  void need_graphs_among_inputs(std::uint32_t position) {
    const py::handle node = excerpt_.nodes_[position];
    add_inputs(reader_.node_args.borrow(node), 0);
    add_inputs(reader_.node_kwargs.borrow(node), 0);
    for (const std::uint32_t input : std::exchange(excerpt_.edges_, {})) {
      if (input >= position) throw BadNode("it reads a later node, or one of another graph");
      if (excerpt_[input].op == Op::get_attr) need_if_graph(input);
    }
  }

  void need_if_graph(std::uint32_t attribute) {
    const py::object meta = reader_.node_meta.of(excerpt_.nodes_[attribute]);
    if (reader_.kind_of(reader_.example(meta)) != ValueKind::tensor) need(attribute);
  }

  void need(std::uint32_t position) {
    Entry& entry = excerpt_[position];
    if (entry.extent >= Extent::bare) return;
    entry.extent = entry.is_plain_operator && !options_.keeps_boundaries ? Extent::bare : Extent::whole;
    excerpt_.needed_.push_back(position);
    for (const NodeField* field :
         {&reader_.node_name, &reader_.node_args, &reader_.node_kwargs, &reader_.node_users})
      prefetch(field->peek(excerpt_.nodes_[position]), 1);
  }

  void add_edge(PyObject* node) { excerpt_.edges_.push_back(excerpt_.slot_of(node)); }

  void add_inputs(py::handle argument, int depth) {
    if (depth > deepest_argument) throw BadNode("its arguments are nested too deep");
    PyObject* const raw = argument.ptr();
    if (PyTuple_Check(raw) != 0 || PyList_Check(raw) != 0) {
      for (PyObject* item : items_of(raw)) add_inputs(item, depth + 1);
    } else if (PyDict_Check(raw) != 0) {
      PyObject* value = nullptr;
      for (Py_ssize_t next = 0; PyDict_Next(raw, &next, nullptr, &value) != 0;) add_inputs(value, depth + 1);
    } else if (PySlice_Check(raw) != 0) {
      for (const char* bound : {"start", "stop", "step"}) add_inputs(argument.attr(bound), depth + 1);
    } else if (PyLong_Check(raw) == 0 && reader_.is_node(raw)) {
      add_edge(raw);
    }
  }

  /// Also needs the producer of a getitem, the getitem nodes of a call, and the callers of a nested graph.
  void read_edges(std::uint32_t position) {
    const py::handle node = excerpt_.nodes_[position];
    const auto edge_count = [&] { return static_cast<std::uint32_t>(excerpt_.edges_.size()); };
    Edges& range = excerpt_.edge_ranges_[position];
    range.first = edge_count();
    add_inputs(reader_.node_args.borrow(node), 0);
    add_inputs(reader_.node_kwargs.borrow(node), 0);
    range.middle = edge_count();
    PyObject* const users = reader_.node_users.borrow(node);
    PyObject* reader = nullptr;
    for (Py_ssize_t next = 0; PyDict_Next(users, &next, &reader, nullptr) != 0;) add_edge(reader);
    range.last = edge_count();

    const Entry& entry = excerpt_[position];
    for (const std::uint32_t input : excerpt_.inputs_of(position)) {
      if (input >= position) throw BadNode("it reads a later node, or one of another graph");
      if (entry.is_getitem) need(input);
    }
    for (const std::uint32_t user : excerpt_.users_of(position)) {
      if (user <= position || user == absent) throw BadNode("an earlier node reads it");
      if (entry.op != Op::get_attr && !excerpt_[user].is_getitem) continue;
      need(user);
      excerpt_[user].extent = Extent::whole;
    }
  }

  void mark_boundary(std::uint32_t position) {
    Entry& entry = excerpt_[position];
    if (entry.extent != Extent::whole) return;
    for (const std::uint32_t index : excerpt_.inputs_of(position)) {
      Entry& input = excerpt_[index];
      input.extent = std::max(input.extent, input.op == Op::placeholder ? Extent::whole : Extent::stand_in);
    }
    entry.escapes = std::ranges::any_of(excerpt_.users_of(position), [&](std::uint32_t user) {
      return excerpt_[user].extent != Extent::whole;
    });
  }

  Excerpt& excerpt_;
  SourceScreen& screen_;
  Options options_;
  ObjectReader& reader_;
  SourceReader sources_;
  /// Of the block that is being scanned.
  std::vector<PyObject*> metas_;
};

Excerpt::Excerpt(const py::list& nodes)
    : list_(nodes),
      nodes_(items_of(nodes)),
      entries_(nodes_.size()),
      slots_(std::bit_ceil(2 * (nodes_.size() + 1)), absent),
      edge_ranges_(nodes_.size()),
      marks_(nodes_.size()) {
  for (std::uint32_t position = 0; position < nodes_.size(); ++position) slot_of(nodes_[position]) = position;
}

std::optional<Excerpt> Excerpt::choose(const py::list& nodes, SourceScreen& screen, Options options,
                                       ObjectReader& reader) {
  Excerpt excerpt(nodes);
  try {
    Chooser(excerpt, screen, options, reader).run();
  } catch (const BadNode&) {
    return std::nullopt;
  }
  return excerpt;
}

std::uint32_t& Excerpt::slot_of(const PyObject* node) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = ((reinterpret_cast<std::uintptr_t>(node) * golden_ratio) >> 32U) & mask;
  while (slots_[at] != absent && nodes_[slots_[at]] != node) at = (at + 1) & mask;
  return slots_[at];
}

Excerpt::Entry* Excerpt::find(py::handle node) {
  const std::uint32_t position = slot_of(node.ptr());
  return position == absent ? nullptr : &entries_[position];
}

std::span<const std::uint32_t> Excerpt::inputs_of(std::size_t position) const {
  return std::span(edges_).first(edge_ranges_[position].middle).subspan(edge_ranges_[position].first);
}

std::span<const std::uint32_t> Excerpt::users_of(std::size_t position) const {
  return std::span(edges_).first(edge_ranges_[position].last).subspan(edge_ranges_[position].middle);
}

Excerpt::Boundary Excerpt::boundary(const py::list& members) {
  stamp_ += 2;
  for (PyObject* member : items_of(members)) marks_.at(slot_of(member)) = stamp_;
  const auto is_outside = [&](std::uint32_t position) { return marks_[position] != stamp_; };
  Boundary result;
  for (PyObject* member : items_of(members)) {
    const std::uint32_t position = slot_of(member);
    for (const std::uint32_t input : inputs_of(position)) {
      const py::handle node = nodes_[input];
      if (!is_outside(input)) {
        // A member is state if it fetches an inner tensor.
        if (entries_[input].is_state && !result.params.contains(node)) result.params.append(node);
      } else if (marks_[input] < stamp_ && !entries_[input].names_graph) {
        marks_[input] = stamp_ + 1;
        (entries_[input].is_state ? result.params : result.input_nodes).append(node);
      }
    }
    if (std::ranges::any_of(users_of(position), is_outside)) result.output_nodes.append(py::handle(member));
  }
  return result;
}

}  // namespace fxpart::python
