# Its own build file puts doctest/ on the path, and so lacks the <doctest/doctest.h> of an installed copy.
project('doctest', version: '2.4.11')
doctest_dep = declare_dependency(include_directories: '.')
