# Builds the Python package in the checkout. Source it after tools/common.sh.

# configure_python: adds the package to build/, for the system's Python unless one is set. Sets package_python.
configure_python() {
  need_packages python3-dev pybind11-dev
  configure "$root/build"
  package_python=$(meson introspect --buildoptions "$root/build" |
    python3 -c 'import json, sys; print(*(o["value"] for o in json.load(sys.stdin) if o["name"] == "python"))')
  [[ -z $package_python ]] || return 0
  package_python=$(command -v /usr/bin/python3 || command -v python3)
  quietly meson setup --reconfigure "$root/build" "$root"
  quietly meson configure "$root/build" "-Dpython=$package_python"
  quietly ninja -C "$root/build" build.ninja
}

extension_suffix() { "$1" -c 'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))'; }

# need_python_package [PYTHON]: builds the package and the command, and exports the paths that lead to them.
# A Python of another version than build/'s gets a build directory of its own.
need_python_package() {
  configure_python
  local directory=$root/build suffix
  suffix=$(extension_suffix "${1:-$package_python}")
  if [[ $suffix != "$(extension_suffix "$package_python")" ]]; then
    directory=$root/build${suffix%.so}
    configure "$directory" "-Dpython=$1" -Dtests=disabled
  fi
  build "$directory" python-package tools/fxpart
  export FXPART=$directory/tools/fxpart PYTHONPATH=$directory/python:$root/test PYTHONDONTWRITEBYTECODE=1
}
