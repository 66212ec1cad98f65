# The network of robust.yaml, trained plainly: from random weights, on the squared error alone.
seed: 1
data:
  source: hermite
  hermite: {from: -4, to: 4, rows: 1024, grid: true, normalize: true}
model:
  hidden: [256]
  activation: sigmoid
  k: 1
  start: random
faults:
  model: crash
  count: [14]
  epsilon: 0.15
output: plain.pt
