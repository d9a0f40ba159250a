#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <queue>
#include <span>
#include <string>
#include <system_error>
#include <type_traits>
#include <vector>

#include "fxpart/cancellation.hpp"
#include "fxpart/error.hpp"
#include "support/system/files.hpp"

namespace fxpart {

/// Sorts any number of records in a few megabytes, by their `key()`. What does not fit goes to a temporary
/// file, in sorted batches that are then merged. Equal records keep their order.
template <class Record>
class SpillingSorter {
  static_assert(std::is_trivially_copyable_v<Record>);

 public:
  void add(const Record& record) {
    if (held_.size() == batch_size) spill();
    held_.push_back(record);
  }

  /// Visits all the records in order, and leaves the sorter empty.
  template <class Visit>
  void drain(const Cancellation& cancellation, const Visit& visit) {
    std::vector<Cursor> cursors(spilled_ + 1);
    for (std::size_t i = 0; i < spilled_; ++i)
      cursors[i] = {.next = i * batch_size, .end = (i + 1) * batch_size};
    sort_held();
    cursors.back().records = std::exchange(held_, {});
    const auto is_later = [&](std::size_t a, std::size_t b) {
      return std::pair(cursors[a].front().key(), a) > std::pair(cursors[b].front().key(), b);
    };
    std::priority_queue<std::size_t, std::vector<std::size_t>, decltype(is_later)> waiting(is_later);
    for (std::size_t i = 0; i < cursors.size(); ++i) {
      if (refill(cursors[i])) waiting.push(i);
    }
    for (std::size_t visited = 0; !waiting.empty(); ++visited) {
      if (visited % window_size == 0) cancellation.poll();
      const std::size_t first = waiting.top();
      waiting.pop();
      visit(cursors[first].front());
      ++cursors[first].at;
      if (refill(cursors[first])) waiting.push(first);
    }
    file_.reset();
    spilled_ = 0;
  }

 private:
  static constexpr std::size_t batch_size = std::size_t{1} << 16U;
  static constexpr std::size_t window_size = 128;
  static_assert(batch_size % window_size == 0);

  /// A window on one batch. `next` and `end` count records in the file.
  struct Cursor {
    std::vector<Record> records{};
    std::size_t at = 0;
    std::size_t next = 0;
    std::size_t end = 0;

    [[nodiscard]] const Record& front() const { return records[at]; }
  };

  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  static void check(bool has_worked) {
    if (!has_worked)
      throw OutputError("cannot sort the trace in a temporary file: " +
                        std::generic_category().message(errno));
  }

  void sort_held() {
    if (!std::ranges::is_sorted(held_, {}, &Record::key)) std::ranges::stable_sort(held_, {}, &Record::key);
  }

  void spill() {
    if (!file_) file_.reset(std::tmpfile());
    sort_held();
    check(file_ && std::fwrite(held_.data(), sizeof(Record), batch_size, file_.get()) == batch_size &&
          std::fflush(file_.get()) == 0);
    held_.clear();
    ++spilled_;
  }

  /// Whether the cursor has a record.
  bool refill(Cursor& cursor) const {
    if (cursor.at < cursor.records.size()) return true;
    if (cursor.next == cursor.end) return false;
    cursor.records.resize(window_size);
    check(system::read_at(file_.get(), cursor.next * sizeof(Record),
                          std::as_writable_bytes(std::span(cursor.records))));
    cursor.next += window_size;
    cursor.at = 0;
    return true;
  }

  std::vector<Record> held_;
  std::unique_ptr<std::FILE, Close> file_;
  std::size_t spilled_ = 0;
};

}  // namespace fxpart
