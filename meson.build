project(
  'fxpart',
  'cpp',
  version: '0.2.0',
  meson_version: '>=1.0.0',
  default_options: [
    'cpp_std=c++20',
    'warning_level=2',
    'debug=false',
    'optimization=2',
    'default_library=both',
    # Compiling a few large files takes half the time of many small ones.
    'unity=on',
    'unity_size=16',
  ],
)

is_top = not meson.is_subproject()
cpp = meson.get_compiler('cpp')
python = find_program('python3')

# GCC 12 raises both of these falsely, inside std::optional and std::string.
if cpp.get_id() == 'gcc'
  add_project_arguments('-Wno-maybe-uninitialized', '-Wno-restrict', language: 'cpp')
  # Otherwise GCC 16 drops the stores before a `new` that throws, and a destructor then frees garbage.
  add_project_arguments(cpp.get_supported_arguments('-fno-assume-sane-operators-new-delete'), language: 'cpp')
endif
if get_option('strict_warnings')
  add_project_arguments(
    cpp.get_supported_arguments('-Werror', '-Wpedantic', '-Wshadow', '-Wconversion', '-Wnon-virtual-dtor'),
    language: 'cpp',
  )
endif

wants_tests = get_option('tests').disable_auto_if(not is_top).allowed()
wants_command = wants_tests or get_option('command').disable_auto_if(not is_top).allowed()

# Each library's least version, and the Debian package that has it. One that is absent is fetched by its wrap.
needed = {
  'boost': ['1.74', 'libboost-dev'],
  'fmt': ['9', 'libfmt-dev'],
  'nlohmann_json': ['3.11', 'nlohmann-json3-dev'],
  'simdjson': ['3.0', 'libsimdjson-dev'],
  'zlib': ['1.2.9', 'zlib1g-dev'],
}
if wants_command
  needed += {'CLI11': ['2.1', 'libcli11-dev']}
endif
# Recent releases of Meson find Boost only by its compiled libraries, and fxpart needs just the headers.
has_boost_headers = cpp.compiles('#include <boost/version.hpp>\nstatic_assert(BOOST_VERSION >= 107400);', name: 'Boost headers')
found = {}
missing = []
foreach name, need : needed
  # Their headers count as system headers, so that their warnings are not ours.
  wanted = {'version': '>=' + need[0], 'include_type': 'system', 'required': false}
  if name == 'boost' and has_boost_headers
    # `-isystem /usr/include` would reach fxpart.pc, and break the standard headers of those who use it.
    boost = dependency(name, allow_fallback: false, kwargs: wanted + {'include_type': 'preserve'})
    found += {name: boost.found() ? boost : declare_dependency()}
  else
    found += {name: dependency(name, allow_fallback: true, kwargs: wanted)}
  endif
  if not found[name].found()
    missing += '@0@ @1@ or later (on Debian, @2@)'.format(name, need[0], need[1])
  endif
endforeach

# Its wrap is a CMake project, which `dependency` cannot build.
zip_dep = dependency('libzip', version: '>=1.7', include_type: 'system', required: false, allow_fallback: false)
if not zip_dep.found() and find_program('cmake', required: false).found()
  cmake = import('cmake')
  zip_options = cmake.subproject_options()
  foreach part : ['SHARED_LIBS', 'TOOLS', 'REGRESS', 'EXAMPLES', 'DOC']
    zip_options.add_cmake_defines({'BUILD_' + part: false})
  endforeach
  zip_options.add_cmake_defines({'CMAKE_POSITION_INDEPENDENT_CODE': true})
  if found['zlib'].type_name() == 'internal'
    zip_options.add_cmake_defines({
      'ZLIB_INCLUDE_DIR': found['zlib'].get_variable('includedir'),
      'ZLIB_LIBRARY': found['zlib'].get_variable('library'),
    })
    # Meson drops the include folders that a CMake project has outside itself.
    zip_options.append_compile_args('c', '-I' + found['zlib'].get_variable('includedir'))
  endif
  # Its headers cannot be included twice, so its files cannot be joined.
  zip_options.set_override_option('unity', 'off')
  zip_options.set_install(false)
  zip_project = cmake.subproject('libzip', options: zip_options, required: false)
  if zip_project.found()
    zip_dep = zip_project.dependency('zip')
  endif
endif
if not zip_dep.found()
  missing += 'libzip 1.7 or later (on Debian, libzip-dev)'
endif

# Optional. Its checksum is several times faster than the one that libzip takes from zlib.
deflate_dep = dependency('libdeflate', include_type: 'system', required: false)

if missing.length() > 0
  hint = find_program('pkg-config', 'pkgconf', required: false).found() ? '' : '\n  pkg-config, which finds the others'
  error('fxpart needs these, and could neither find nor fetch them:\n  ' + '\n  '.join(missing) + hint)
endif
boost_dep = found['boost']
fmt_dep = found['fmt']
json_dep = found['nlohmann_json']
simdjson_dep = found['simdjson']
zlib_dep = found['zlib']

public_headers = include_directories('include')
subdir('src')

if wants_command
  subdir('tools')
endif
if get_option('python') != ''
  subdir('python')
endif
if wants_tests
  subdir('examples')
  subdir('test')
endif
