examples = []
foreach name : ['partitions', 'split']
  examples += executable(name, name + '.cpp', dependencies: fxpart_dep)
endforeach
