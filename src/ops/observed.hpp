#pragma once

// What PyTorch's callables were seen to do, from the table that tools/observe_effects.py writes. A line has a
// key and then words:
//
//     torch.nn.functional.dropout write:0:input write_if:inplace:3:0 draw draw_if:training:2:1 alias_first
//
// The key is a function's qualified name; a bare name, for a method and for a function written in C; `.T` for
// an attribute; or `nn.ReLU` for a layer. A key without words stands for a pure call with a fresh result. An
// operator such as `aten.dropout` has a line only for what its schemas leave out.

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace fxpart {

struct Observed {
  struct Parameter {
    std::string_view name;
    /// Unset if only a keyword can give it.
    std::optional<std::size_t> position;
    /// For a switch, which is off if it is False or 0: its state if it is None or left out.
    bool is_on_by_default = false;
  };

  enum class Aliases : unsigned char { none, first_argument, any_argument };

  /// `write:POSITION:NAME`. A call that writes its first argument may also return it.
  std::vector<Parameter> writes;
  /// `write_state`: a layer updates its own parameters or buffers.
  bool writes_state = false;
  /// `write_if:NAME:POSITION:DEFAULT`: nothing is written if one of these is off.
  std::vector<Parameter> write_switches;
  /// `draw`, and `draw_if` as above.
  bool draws = false;
  std::vector<Parameter> draw_switches;
  /// `alias_first` or `alias_any`.
  Aliases aliases = Aliases::none;
  /// `alias_if_alone`: only when it is given a single tensor, as with `einsum`.
  bool aliases_if_alone = false;
  /// `alias_unless_drawn`: only when a draw switch is off, as with `dropout`.
  bool aliases_unless_drawn = false;
  /// `fakes_hide_alias`: on fake tensors the result is a copy, so example values prove nothing.
  bool fakes_hide_alias = false;
  /// `results_alias`: its results may share storage with each other.
  bool results_alias = false;
  /// `tuple`: it may return a tuple or a list.
  bool returns_tuple = false;
};

/// Each is unset for what the table does not hold.
std::optional<Observed> observed_operator(std::string_view packet);
/// A method by its name, or a function by its qualified name.
std::optional<Observed> observed_function(std::string_view name);
std::optional<Observed> observed_attribute(std::string_view name);
std::optional<Observed> observed_layer(std::string_view class_name);

}  // namespace fxpart
