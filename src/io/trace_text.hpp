#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>

#include "fxpart/context.hpp"

namespace fxpart {

/// Calls `read` with the text of each event of a Chrome trace, plain or gzipped. simdjson needs a document
/// whole, so each event is made one. The text lasts for that call, and has simdjson's padding behind it.
/// Throws InputError without the file's name, and adds the event's place to those that `read` throws.
void for_each_event_text(const std::filesystem::path& file, const Context& context,
                         const std::function<void(std::span<char>)>& read);

}  // namespace fxpart
