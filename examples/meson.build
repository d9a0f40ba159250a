partitions_example = executable('partitions', 'partitions.cpp', dependencies: fxpart_dep)
