# The height of a robot arm's tip from its three joint angles. For every pose in the box, and not
# only for the rows, it is certified against any 2 crashes in each of the two hidden layers.
seed: 1
data:
  source: data/arm.csv
  target: [height]
  task: regression
  input_range: ["0:90", "0:90", "-45:45"]
model:
  hidden: [128, 128]
  activation: sigmoid
faults:
  model: crash
  count: [2, 2]
  epsilon: 0.12
loss:
  certified: 0.9
output: arm.pt
