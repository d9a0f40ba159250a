#include <fxpart/fxpart.hpp>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: fuse_silu MODEL.pt2 FUSED.pt2\n";
    return 2;
  }
  const fxpart::Program program = fxpart::load_program(argv[1]);
  fxpart::Editor editor(program.graph());
  for (const auto& match : find_matches(program.graph(), "aten.mul(x, aten.sigmoid(x))").matches) {
    const auto silu = editor.call({"aten.silu.default", {editor[match["x"]]}});
    const fxpart::Place place = editor.replace(match, {silu});
    std::cout << match << ": " << (place ? "fused" : place.reason) << '\n';
  }
  save(program.with_graph(editor.commit().graph), argv[2]);
}
