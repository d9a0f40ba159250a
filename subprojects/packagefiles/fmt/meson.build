project('fmt', 'cpp', version: '9.1.0')

fmt_library = static_library('fmt', 'src/format.cc', include_directories: 'include')
fmt_dep = declare_dependency(include_directories: 'include', link_with: fmt_library)
