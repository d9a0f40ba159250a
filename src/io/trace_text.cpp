#include "io/trace_text.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <system_error>

#include "fxpart/error.hpp"
#include "io/bytes.hpp"
#include "io/json_text.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

/// zlib reads a file that is not gzipped as it is.
class GzipFile {
 public:
  explicit GzipFile(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) {
      throw InputError(InputError::Kind::unreadable, "",
                       "cannot open: " + std::generic_category().message(errno));
    }
  }

  /// Returns 0 at the end.
  std::size_t read(std::span<char> block) {
    const int count = gzread(file_.get(), block.data(), static_cast<unsigned>(block.size()));
    const int system_error = errno;
    int status = Z_OK;
    const std::string_view message = gzerror(file_.get(), &status);
    // A read may give both data and an error, which zlib 1.3.2 forgets at the next one.
    if (status == Z_OK) return static_cast<std::size_t>(std::max(count, 0));
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_ERRNO) {
      throw InputError(InputError::Kind::unreadable, "",
                       "cannot read: " + std::generic_category().message(system_error));
    }
    const std::string place = fmt::format("byte {}", gzoffset(file_.get()));
    if (status == Z_BUF_ERROR)
      throw InputError(InputError::Kind::truncated, place, "truncated: the gzip data ends too soon");
    // zlib's message starts with the path.
    throw InputError(InputError::Kind::corrupt, place,
                     fmt::format("corrupt gzip data:{}", message.substr(message.rfind(':') + 1)));
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

/// Cuts the list of events at its commas. It follows only strings and brackets, and leaves all other checks
/// to the parsers of the pieces.
class EventCutter {
 public:
  EventCutter(const Context& context, const std::function<void(std::span<char>)>& read)
      : context_(&context), read_(&read) {}

  void cut(GzipFile& file) {
    while (refill(file)) {
      context_->cancellation.poll();
      if (!has_begun_) begin();
      scan();
    }
    finish();
  }

 private:
  using Kind = InputError::Kind;
  enum class Part : std::uint8_t { before_events, events, after_events };

  static constexpr std::size_t block_size = std::size_t{1} << 18U;
  /// For one event, and for all that surrounds the list.
  static constexpr std::size_t most_held = std::size_t{1} << 26U;

  [[nodiscard]] std::string_view piece(std::size_t end) const {
    return std::string_view(buffer_).substr(start_, end - start_);
  }

  [[nodiscard]] std::string place() const {
    if (part_ != Part::events) return fmt::format("byte {}", dropped_ + std::min(at_, filled_));
    const std::string_view rest = piece(filled_);
    const auto blanks = std::ranges::find_if_not(rest, text::is_space) - rest.begin();
    return fmt::format("event {} at byte {}", count_ + 1,
                       dropped_ + start_ + static_cast<std::size_t>(blanks));
  }

  bool refill(GzipFile& file) {
    if (envelope_.size() + filled_ - start_ > most_held) {
      if (part_ == Part::before_events) refuse_format("its first 64 MiB hold no list traceEvents");
      throw InputError(Kind::malformed, place(), "malformed JSON: a value does not end within 64 MiB");
    }
    buffer_.erase(0, start_);
    dropped_ += start_;
    at_ -= start_;
    filled_ -= std::exchange(start_, 0);
    buffer_.resize(filled_ + block_size + PaddedText::padding);
    const std::size_t count = file.read(std::span(buffer_).subspan(filled_, block_size));
    filled_ += count;
    return count > 0;
  }

  [[noreturn]] static void refuse_format(std::string_view why) {
    throw InputError(Kind::wrong_format, "", fmt::format("this is no profiler trace: {}", why));
  }

  void begin() {
    if (piece(filled_).starts_with("\xEF\xBB\xBF")) at_ = start_ = 3;
    const std::string_view head = text::trim(piece(filled_));
    has_begun_ = !head.empty();
    if (head.starts_with("PK")) refuse_format("it is a zip archive, such as a .pt2");
    if (has_begun_ && (head.substr(0, 4).find('\0') != text::npos || (head[0] != '{' && head[0] != '[')))
      refuse_format("it is not JSON in UTF-8, plain or gzipped");
  }

  void scan() {
    while (at_ < filled_) {
      if (is_in_string_) {
        scan_string();
        continue;
      }
      const char* const bytes = buffer_.data();
      const auto is_mark = [](char c) { return c == '"' || c == ',' || c >= '['; };
      at_ = static_cast<std::size_t>(std::find_if(bytes + at_, bytes + filled_, is_mark) - bytes);
      if (at_ < filled_) on_mark(bytes[at_++]);
    }
  }

  void scan_string() {
    const char* const bytes = buffer_.data();
    const auto is_mark = [](char c) { return c == '"' || c == '\\' || c == '\n'; };
    at_ = static_cast<std::size_t>(std::find_if(bytes + at_, bytes + filled_, is_mark) - bytes);
    if (at_ == filled_) return;
    if (bytes[at_] == '\n')
      throw InputError(Kind::malformed, place(),
                       "malformed JSON: a string is still open where its line ends");
    is_in_string_ = bytes[at_] == '\\';
    at_ += is_in_string_ ? 2 : 1;
  }

  void on_mark(char mark) {
    const bool is_in_list = part_ == Part::events && depth_ == list_depth_;
    if (mark == '"') {
      is_in_string_ = true;
    } else if (mark == ',') {
      if (is_in_list) take_event();
    } else if (mark == '[' || mark == '{') {
      ++depth_;
      if (mark == '[' && part_ == Part::before_events && opens_events()) enter_events();
    } else if (mark == ']' || mark == '}') {
      if (is_in_list) leave_events();
      --depth_;
    }
  }

  [[nodiscard]] bool opens_events() const {
    if (depth_ != 2) return depth_ == 1;
    const auto trim_end = [](std::string_view source) {
      return source.substr(0, source.find_last_not_of(" \t\r\n") + 1);
    };
    const std::string_view before = trim_end(piece(at_ - 1));
    return before.ends_with(':') &&
           trim_end(before.substr(0, before.size() - 1)).ends_with("\"traceEvents\"");
  }

  void enter_events() {
    envelope_ = piece(at_);
    start_ = at_;
    list_depth_ = depth_;
    part_ = Part::events;
  }

  void leave_events() {
    if (count_ > 0 || !text::trim(piece(at_ - 1)).empty()) take_event();
    start_ = at_ - 1;
    part_ = Part::after_events;
  }

  void take_event() {
    if (text::trim(piece(at_ - 1)).empty())
      throw InputError(Kind::malformed, place(), "malformed JSON: a comma too many");
    try {
      (*read_)(std::span(buffer_).subspan(start_, at_ - 1 - start_));
    } catch (const InputError& error) {
      throw error.within(place());
    }
    ++count_;
    start_ = at_;
  }

  void finish() {
    if (!has_begun_) throw InputError(Kind::empty, "", "the file is empty");
    if (part_ == Part::events)
      throw InputError(Kind::truncated, place(), "truncated: the list of events is never closed");
    envelope_ += piece(filled_);
    try {
      check_json(envelope_, *context_);
    } catch (const InputError& error) {
      if (part_ == Part::before_events) throw;
      // Its line would be counted without the events.
      throw InputError(error.kind(), "outside the list of events", error.cause());
    }
    if (part_ == Part::before_events) refuse_format("it has no list traceEvents");
  }

  const Context* context_;
  const std::function<void(std::span<char>)>* read_;
  std::string buffer_;
  /// The text around the events.
  std::string envelope_;
  /// In the buffer: the start of the current piece, the next byte to look at, and the end of the text.
  std::size_t start_ = 0;
  std::size_t at_ = 0;
  std::size_t filled_ = 0;
  std::uint64_t dropped_ = 0;
  std::uint64_t count_ = 0;
  std::int64_t depth_ = 0;
  std::int64_t list_depth_ = 0;
  Part part_ = Part::before_events;
  bool has_begun_ = false;
  bool is_in_string_ = false;
};

}  // namespace

void for_each_event_text(const std::filesystem::path& file, const Context& context,
                         const std::function<void(std::span<char>)>& read) {
  GzipFile source(file);
  EventCutter(context, read).cut(source);
}

}  // namespace fxpart
