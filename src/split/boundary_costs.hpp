#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "split/levels.hpp"
#include "split/min_cut.hpp"
#include "split/units.hpp"

namespace fxpart {

/// The bytes that a timetable moves, and the cheapest way to settle a set of either-or choices in one.
class BoundaryCosts {
 public:
  /// A unit that may run in either of two slots.
  struct Option {
    Vertex unit;
    Slot early;
    Slot late;
  };

  /// Each of `layers`, a list of supported units, adds a little for every partition that it lies in. Together
  /// they weigh less than one byte, unless the bytes are too many to be scaled up that far.
  BoundaryCosts(const Units& units, const Levels& levels, const Digraph& layers = {});

  /// Leaves out what is the same in every timetable.
  [[nodiscard]] std::int64_t total(const std::vector<Slot>& slots) const;

  /// Settles the options in `slots` by one minimum cut. Some choice must be valid, and
  /// where one option's unit precedes another's, so do both its slots. The result is valid. It is the
  /// cheapest if all options are between the same two partitions, and otherwise the cheapest under an upper
  /// bound.
  void choose(std::span<const Option> options, bool favour_early, std::vector<Slot>& slots);

  /// How many units, arcs and reads `choose` has looked at so far.
  [[nodiscard]] std::size_t work() const { return work_; }

 private:
  /// A tensor that is read outside the unit that makes it. A layer is priced as a tensor from the host that
  /// all its units read.
  struct Transfer {
    std::int64_t bytes;
    /// `no_vertex` unless a partition makes it.
    Vertex producer;
    /// Something outside all partitions reads it.
    bool always_leaves;
  };

  /// A unit in the network. The source's side is the early one, and a fixed unit has no vertex.
  struct Place {
    Vertex vertex;
    Slot early;
    Slot late;
  };

  enum class When : std::uint8_t { always, if_early, if_late };

  /// A reader that may be in `slot`.
  struct Presence {
    Slot slot;
    When when;
    Vertex vertex;
    auto operator<=>(const Presence&) const = default;
  };

  void make_room_for_layers(std::size_t tensor_reads, std::size_t layer_members);
  [[nodiscard]] Place place_of(Vertex unit) const;
  void constrain(Vertex before, Vertex after);
  void price_inputs(const Transfer& transfer, std::span<const Vertex> readers);
  void price_input(const Transfer& transfer, std::span<const Presence> group);
  void price_output(const Transfer& transfer, std::span<const Vertex> readers);
  void charge(Vertex from, std::int64_t bytes, bool is_mirrored);

  const Levels& levels_;
  std::vector<Transfer> transfers_;
  /// Only the readers in partitions.
  Digraph readers_;
  Digraph transfers_of_;
  std::size_t work_ = 0;

  // These serve one call of `choose`.
  MinCut network_;
  std::span<const Option> options_;
  const std::vector<Slot>* slots_ = nullptr;
  std::vector<Vertex> option_of_;
  std::vector<Presence> presences_;
  std::vector<Vertex> charged_;
  /// By transfer, the value of `work_` at the start of the latest call that priced it.
  std::vector<std::size_t> priced_at_;
};

}  // namespace fxpart
