#include "support.hpp"

namespace fxpart::test {
namespace {

TEST_CASE("a stack trace gives its frames, whatever stands between them") {
  const std::vector<Frame> expected{
      {R"(C:\a "b"\m.py)", 12, "forward", "y = f(x)"}, {"<string>", 0, "<module>", ""}, {"n.py", 3, "", ""}};
  CHECK(parse_stack_trace(
            "Traceback:\r\n  File \"C:\\a \"b\"\\m.py\", line 12, in forward\r\n    y = f(x)\r\n        "
            "^^^^\r\n"
            "  File \"<string>\", line None, in <module>\n  File \"n.py\", line 3\nValueError") == expected);
  CHECK(parse_stack_trace("NoneType: None\n").empty());
}

TEST_CASE("framework files are known by whole parts of their paths") {
  for (const char* file :
       {"/env/lib/python3.11/site-packages/torch/nn/linear.py", "torch/fx/passes/a.py",
        "/src/Megatron-LM/megatron/core/a.py", "/usr/lib/python3/dist-packages/deepspeed/a.py",
        "/usr/lib/python3.11/contextlib.py", "<eval_with_key>.3",
        R"(C:\Env\Lib\Site-Packages\Torch_NPU\a.py)", R"(C:\Python311\Lib\functools.py)"}) {
    CHECK_MESSAGE(FrameRules().is_framework(file), std::string(file));
  }
  for (const char* file :
       {"/envs/torch/lib/python3.11/site-packages/torchvision/resnet.py", "/src/mytorch/a.py",
        "/src/torch.py", "/src/torch/../a.py", "/env/site-packages/keras/backend/torch/a.py",
        "/src/lib/model.py", R"(D:\work\lib\model.py)", "<stdin>", ""}) {
    CHECK_MESSAGE(!FrameRules().is_framework(file), std::string(file));
  }
}

TEST_CASE("users skip more, and an allowed file beats any skip") {
  const FrameRules rules{.skipped_packages = {"transformers.utils"},
                         .skipped_paths = {"/opt/vendor/", "c:/SDK"},
                         .allowed_files = {"nn/rnn.py", "/opt/vendor/zoo"}};
  CHECK(rules.is_framework("/e/site-packages/transformers/utils/a.py"));
  CHECK(rules.is_framework("/e/site-packages/transformers/utils.py"));
  CHECK_FALSE(rules.is_framework("/e/site-packages/transformers/utils_old/a.py"));
  CHECK(rules.is_framework("/opt/vendor/a.py"));
  CHECK(rules.is_framework(R"(C:\sdk\a.py)"));
  CHECK_FALSE(rules.is_framework("/opt/vendor2/a.py"));
  CHECK_FALSE(rules.is_framework("/opt/vendor/zoo/a.py"));
  CHECK_FALSE(rules.is_framework("/e/site-packages/torch/nn/rnn.py"));
  CHECK(rules.is_framework("/e/site-packages/torch/cnn/rnn.py"));
}

TEST_CASE("every node is counted once: at a line, as framework only, or as without a stack") {
  const std::string inner = "File \"torch/nn/a.py\", line 1, in forward\n";
  const std::string first = "File \"m.py\", line 9, in forward\n" + inner;
  const std::string second = "File \"m.py\", line 20, in helper\n" + inner;
  GraphBuilder builder;
  for (int i = 0; const std::string& trace : {first, second, first + second, inner, std::string(), second})
    builder.call("n" + std::to_string(i++), "aten.rand.default", {}, {.stack_trace = trace});
  const Graph graph = builder.build();
  const Sites found = find_sites(calls_of(graph));
  REQUIRE(found.sites.size() == 2);
  CHECK(found.sites[0].frame.line == 20);
  CHECK(names(found.sites[0].nodes) == "n1 n2 n5");
  REQUIRE(found.sites[0].stacks.size() == 2);
  CHECK(found.sites[0].stacks[0].count == 2);
  CHECK(found.sites[0].stacks[1].frames.size() == 4);
  CHECK(names(found.sites[1].nodes) == "n0");
  CHECK(names(found.framework_only) == "n3");
  CHECK(names(found.no_stack) == "n4");
}

}  // namespace
}  // namespace fxpart::test
