install_subdir(meson.project_source_root() / 'include' / 'fxpart', install_dir: get_option('includedir'))

import('pkgconfig').generate(libfxpart, description: 'Structural questions about PyTorch FX graphs, without PyTorch')

cmake_dir = get_option('libdir') / 'cmake' / 'fxpart'
to_prefix = []
foreach part : cmake_dir.split('/')
  to_prefix += '..'
endforeach
foreach file : ['fxpartConfig.cmake', 'fxpartConfigVersion.cmake']
  configure_file(
    input: file + '.in',
    output: file,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'INCLUDEDIR': get_option('includedir'),
      'OPTIONAL_LIBRARIES': deflate_dep.found() ? 'deflate' : '',
      'TO_PREFIX': '/'.join(to_prefix),
    },
    install_dir: cmake_dir,
  )
endforeach
