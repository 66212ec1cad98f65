# A network that stays within 0.15 of the Hermite function when any 14 of its neurons crash.
seed: 1
data:
  source: hermite
  hermite: {from: -4, to: 4, rows: 1024, grid: true, normalize: true}
model:
  hidden: [256]
  activation: sigmoid
  k: 1
faults:
  model: crash
  count: [14]
  epsilon: 0.15
loss:
  certified: 1
output: model.pt
