project('boost', 'cpp', version: '1.83.0')

boost_dep = declare_dependency(include_directories: '.')
