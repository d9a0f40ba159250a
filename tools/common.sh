# Set-up shared by tools/run, tools/test, tools/lint and tools/bench/run. It writes only to standard error, and
# never reads standard input, so that the command's own streams stay clean.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Without dpkg-dev, Meson installs into lib64, where Debian does not look.
build_packages=(g++ python3 meson ninja-build pkg-config dpkg-dev libboost-dev nlohmann-json3-dev libsimdjson-dev
  libzip-dev libdeflate-dev zlib1g-dev libcli11-dev libfmt-dev doctest-dev)

say() { echo "fxpart: $*" >&2; }

# Installs those of the Debian packages that are missing. Elsewhere Meson looks for what it needs.
need_packages() {
  command -v dpkg-query >/dev/null && command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { say "that needs root: apt-get install ${missing[*]}"; exit 2; }
    as_root=(sudo)
  fi
  # Checks may run side by side, and apt refuses a second caller.
  flock "$root/tools" "${as_root[@]}" apt-get update -qq </dev/null >&2
  flock "$root/tools" "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >/dev/null
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || { echo "$output" >&2; exit 2; }
}

# Installs Node.js and npm unless they are on the PATH.
need_node() { command -v node >/dev/null && command -v npm >/dev/null || need_packages nodejs npm ca-certificates; }

# configure DIRECTORY [MESON OPTION...]
configure() {
  need_packages "${build_packages[@]}"
  need_node
  command -v meson >/dev/null || { say "install Meson 1.0 or later, Ninja and a C++20 compiler"; exit 2; }
  [[ -f $1/build.ninja ]] || quietly meson setup "$1" "$root" "${@:2}"
}

# These builds are seldom repeated after an edit, so the library is joined into just a few files.
checked_build=(-Db_lundef=false -Ddefault_library=static -Dunity_size=70)

need_clang() { need_packages clang-19 libclang-rt-19-dev llvm-19; }

# configure_sanitized DIRECTORY [COMPILER FLAG...]: ASan and UBSan under clang.
configure_sanitized() {
  need_clang
  CXX=clang++-19 configure "$1" "${checked_build[@]}" -Db_sanitize=address,undefined -Doptimization=1 \
    "-Dcpp_args=-gline-tables-only -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS ${*:2}"
}

# build DIRECTORY TARGET...
build() {
  [[ $(ninja -C "$1" -n "${@:2}" </dev/null 2>&1) != *"no work to do"* ]] || return 0
  say "building in ${1#"$root"/}/ (a few minutes the first time)"
  if [[ -t 2 ]]; then ninja -C "$1" "${@:2}" </dev/null >&2 || exit 2; else quietly ninja -C "$1" "${@:2}"; fi
}

tally() { python3 "$root/tools/tally.py" "$@"; }

# run_suites DIRECTORY SUITE...
run_suites() {
  local suites=("${@:2}")
  rm -f "$1/meson-logs/testlog.json"
  meson test -C "$1" --no-rebuild --print-errorlogs "${suites[@]/#/--suite=}" || true
  tally "$1/meson-logs/testlog.json"
}

# need_conda NAME PACKAGE...: an environment of conda-forge's packages in the user's cache. Sets conda_prefix.
need_conda() {
  local conda
  conda_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/fxpart/$1
  [[ ! -f $conda_prefix/created ]] || return 0
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    say "install micromamba, mamba or conda, which fetch ${*:2}"
    exit 2
  }
  say "installing ${*:2} in $conda_prefix"
  rm -rf "$conda_prefix"
  quietly "$conda" create -y -p "$conda_prefix" -c conda-forge "${@:2}"
  touch "$conda_prefix/created"
}

# Sets torch_python to a Python with PyTorch, torchvision, transformers, torchao and ExecuTorch, unless
# FXPART_TORCH_PYTHON names one.
need_torch() {
  torch_python=${FXPART_TORCH_PYTHON:-}
  [[ -z $torch_python ]] || return 0
  need_conda torch-2.13 python=3.11 pip 'pytorch=2.13.0=cpu*' 'torchvision=0.28.0=cpu*' transformers
  torch_python=$conda_prefix/bin/python
  [[ ! -f $conda_prefix/complete ]] || return 0
  # With their dependencies, these two would replace PyTorch by a CUDA build.
  quietly "$torch_python" -m pip install --no-deps executorch==1.6.0 torchao==0.18.0
  # ExecuTorch's runtime links libcudart, and runs without a GPU.
  quietly "$torch_python" -m pip install expecttest flatbuffers pandas ruamel.yaml tabulate 'nvidia-cuda-runtime==13.*'
  touch "$conda_prefix/complete"
}
