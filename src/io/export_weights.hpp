#pragma once

// From 2.9 an archive has two small JSON entries that say where each weight and each constant is stored. They
// alone tell which names are tied.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "fxpart/context.hpp"
#include "fxpart/graph.hpp"
#include "io/bytes.hpp"

namespace fxpart::exported {

class StoredWeights {
 public:
  /// Takes in one config. `has_data` tells whether the payload of that name exists and is not empty.
  /// Throws InputError.
  void read(const PaddedText& config, const std::function<bool(std::string_view)>& has_data,
            const Context& context);

  /// Adds what is known of a state placeholder: its storage, the earlier name that it is tied to, and whether
  /// it is a tensor subclass.
  void describe(NodeSpec& node);

 private:
  /// Tensors are the same if they lie in one payload, start and end at the same elements, and have as many. A
  /// transposed weight is thus tied to its original, and two slices of one buffer are not tied.
  using Place = std::tuple<std::uint32_t, std::int64_t, std::int64_t, std::int64_t>;

  struct Weight {
    /// The payload's number is 0 if the file holds no data for it.
    Place place;
    bool is_subclass = false;
  };

  std::map<std::string, Weight, std::less<>> weights_;
  /// The names are keys of `weights_`.
  std::map<Place, std::string_view> first_names_;
  std::uint32_t payloads_ = 0;
};

}  // namespace fxpart::exported
