#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "fxpart/match.hpp"
#include "fxpart/node_filter.hpp"
#include "fxpart/report.hpp"

namespace fxpart::cli {

class Session;

constexpr int exit_success = 0;
constexpr int exit_expectation_failed = 1;
constexpr int exit_bad_input = 2;

/// Everything that a command line can say. Each command reads its own fields.
struct Options {
  void (*command)(Session&) = nullptr;

  std::string file;
  std::string model;
  std::string rules;
  std::vector<std::string> schemas;
  Limits limits;
  bool json = false;
  bool full = false;
  std::string color = "auto";
  std::optional<std::size_t> expect;
  ModuleSelection selection;

  std::vector<std::string> sources;
  std::string compat;
  bool edges = false;
  TreeDetail tree;
  std::vector<std::string> ancestors;
  std::vector<std::string> descendants;
  std::vector<std::string> from;
  std::vector<std::string> to;
  std::vector<std::string> from_modules;
  std::vector<std::string> to_modules;
  std::string output;
  /// Whether the command takes an output named `.pt2` to mean a program.
  bool may_write_program = false;
  std::string emit;
  bool force = false;

  bool fusible = false;
  std::vector<std::string> through;
  bool non_overlapping = false;
  bool explain_rejections = false;
  std::string pattern;
  std::string explain;
  /// All but the filter, which `selection` gives.
  MatchOptions match;
  bool decomposed = false;
  std::string preset;
  std::string mode;
  std::string replacement;
  std::vector<std::string> guards;
  std::vector<std::string> recipes;

  std::string support;
  std::vector<std::string> supported;
  std::vector<std::string> unsupported;
  std::vector<std::string> keep_sources;
  std::vector<std::string> keep_patterns;
  bool keep_qdq = false;
  std::optional<std::size_t> min_size;
  bool connected = false;
  bool must_compute = false;
  bool tensor_boundaries = false;
  std::vector<std::string> backends;
  std::string partitions;
  std::vector<std::string> nodes;
  std::optional<std::size_t> index;

  std::vector<std::string> around;
  std::optional<std::size_t> radius;
  std::string format;
  bool stack = false;
  bool lines = false;
  FrameRules frames;
  std::string other_file;

  std::string trace;
  std::size_t warmup = 0;
  std::vector<std::string> operators;
  std::string times;
  std::vector<std::string> shapes;
  std::vector<std::string> formulas;
  bool wants_cost = false;
  std::string by;
  std::string measure;

  std::optional<std::size_t> stage_count;
  std::string max_bytes;
  std::string balance;
  std::string flops_per_second;
  std::string bandwidth;
  bool at_modules = false;
  std::vector<std::string> cut_globs;
  bool chain = false;
};

/// Unset if the command line asked only for help or the version, which is then printed. Throws QueryError.
std::optional<Options> parse_command_line(int argc, const char* const* argv);

}  // namespace fxpart::cli
