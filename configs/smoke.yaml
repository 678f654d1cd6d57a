# Every rule and every kind of method at toy size. The results mean nothing.
experiments: [smoke/building.yaml, smoke/tcl.yaml, smoke/pendulum.yaml]
seeds: 2
output: smoke
