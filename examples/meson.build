examples = []
foreach name : ['fuse', 'fuse_silu', 'partitions', 'split']
  examples += executable(name, name + '.cpp', dependencies: fxpart_dep)
endforeach
