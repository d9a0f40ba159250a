examples = []
foreach name : ['fuse', 'partitions', 'split']
  examples += executable(name, name + '.cpp', dependencies: fxpart_dep)
endforeach
