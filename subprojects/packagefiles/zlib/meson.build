project('zlib', 'c', version: '1.2.13', default_options: ['warning_level=0'])

sources = []
foreach name : '''adler32 compress crc32 deflate gzclose gzlib gzread gzwrite infback inffast inflate inftrees trees
    uncompr zutil'''.split()
  sources += name + '.c'
endforeach
# Its files give their private functions the same names, so they cannot be joined.
zlib_library = static_library('z', sources, c_args: '-DHAVE_UNISTD_H', override_options: ['unity=off'])
zlib_dep = declare_dependency(
  include_directories: '.',
  link_with: zlib_library,
  # For libzip's CMake files.
  variables: {'includedir': meson.current_source_dir(), 'library': zlib_library.full_path()},
)
