"""Compiles data files into the library: embed.py OUTPUT.cpp FILE..."""

import sys
from pathlib import Path


def literal(data: bytes) -> str:
    def escaped(line: bytes) -> str:
        return "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in line)

    return "\n".join(f'    "{escaped(line)}"' for line in data.replace(b"\r\n", b"\n").splitlines(keepends=True))


def main(output: Path, files: list[Path]) -> None:
    cases = "".join(f'  if (name == "{file.name}") return\n{literal(file.read_bytes())}sv;\n' for file in files)
    text = (
        '#include "support/embedded.hpp"\n\n'
        "std::string_view fxpart::embedded_file(std::string_view name) {\n"
        f"  using namespace std::string_view_literals;\n{cases}  return {{}};\n}}\n"
    )
    # In a unity build every object depends on this file, so touching it would compile the whole library again.
    if not output.exists() or output.read_text() != text:
        output.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
