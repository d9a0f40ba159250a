project(
  'fxpart',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'debug=false', 'optimization=2', 'default_library=both'],
)

is_top = not meson.is_subproject()
cpp = meson.get_compiler('cpp')
python = find_program('python3')

# GCC 12 raises both of these falsely, inside std::optional and std::string.
if cpp.get_id() == 'gcc'
  add_project_arguments('-Wno-maybe-uninitialized', '-Wno-restrict', language: 'cpp')
endif
if get_option('strict_warnings')
  add_project_arguments(
    cpp.get_supported_arguments('-Werror', '-Wpedantic', '-Wshadow', '-Wconversion', '-Wnon-virtual-dtor'),
    language: 'cpp',
  )
endif

# Headers of dependencies count as system headers, so that their warnings are not ours.
boost_dep = dependency('boost', version: '>=1.74', include_type: 'system')
fmt_dep = dependency('fmt', version: '>=9', include_type: 'system')
json_dep = dependency('nlohmann_json', version: '>=3.11', include_type: 'system')
simdjson_dep = dependency('simdjson', version: '>=3.0', include_type: 'system')
zip_dep = dependency('libzip', version: '>=1.7', include_type: 'system', required: false)
if not zip_dep.found()
  cmake = import('cmake')
  zip_options = cmake.subproject_options()
  foreach part : ['SHARED_LIBS', 'TOOLS', 'REGRESS', 'EXAMPLES', 'DOC']
    zip_options.add_cmake_defines({'BUILD_' + part: false})
  endforeach
  zip_options.add_cmake_defines({'CMAKE_POSITION_INDEPENDENT_CODE': true})
  zip_options.set_install(false)
  zip_dep = cmake.subproject('libzip', options: zip_options).dependency('zip')
endif

public_headers = include_directories('include')
subdir('src')

wants_tests = get_option('tests').disable_auto_if(not is_top).allowed()
if wants_tests or get_option('command').disable_auto_if(not is_top).allowed()
  subdir('tools')
endif
if wants_tests
  subdir('examples')
  subdir('test')
endif
