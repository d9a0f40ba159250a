#pragma once

#include <cstddef>
#include <string>

#include "support.hpp"

namespace fxpart::test {

/// A graph of export JSON, laid out as PyTorch writes it. It has calls with several results, sizes, escapes,
/// and, while `depth` lasts, nested graphs.
inline std::string export_body(Random& random, std::size_t calls, int depth) {
  const auto tensor = [](const std::string& name) { return R"({"as_tensor": {"name": ")" + name + "\"}}"; };
  std::string nodes;
  std::string tensors = R"("t0": {"dtype": 7, "sizes": []})";
  for (std::size_t i = 1; i <= calls; ++i) {
    const std::string number = std::to_string(i);
    std::string other = R"({"as_ints": [1, )" + number + "]}";
    if (depth > 0 && random.one_in(calls / 3)) {
      other = R"({"as_graph": {"name": "g)" + number + R"(", "graph": )" +
              export_body(random, calls / 10, depth - 1) + "}}";
    }
    nodes += i > 1 ? ", " : "";
    nodes += R"({"target": "torch.ops.lib.f.default", "inputs": [{"name": "a", "arg": )" +
             tensor("t" + std::to_string(random.below(i))) + R"(}, {"name": "b", "arg": )" + other +
             R"(}], "outputs": [)" + tensor("t" + number);
    if (random.one_in(20)) nodes += R"(, {"as_sym_int": {"as_name": "s)" + number + "\"}}";
    nodes += R"(], "metadata": {"stack_trace": "File \"m.py\", line )" + std::to_string(i % 7) +
             R"(\n", "nn_module_stack": "r,,m.M;k,layers.)" + std::to_string(i / 3) + R"(,m.Block"}})";
    tensors += ", \"t" + number + R"(": {"dtype": 7, "sizes": [{"as_int": )" + std::to_string(i % 5) + "}]}";
  }
  return R"({"inputs": [)" + tensor("t0") + R"(], "outputs": [)" + tensor("t" + std::to_string(calls)) +
         R"(], "nodes": [)" + nodes + R"(], "tensor_values": {)" + tensors + R"(}, "sym_int_values": {}})";
}

/// Large enough to be parsed in pieces, by two threads.
inline std::string large_export(Random& random) {
  return R"({"graph_module": {"graph": )" + export_body(random, 3000, 2) +
         R"(}, "schema_version": {"major": 8, "minor": 20}})";
}

}  // namespace fxpart::test
