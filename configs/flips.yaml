# An int8 classifier of handwritten digits that stays right when any 4 bits of its weights flip.
# The biases must be in protected memory: one flip in a 32-bit bias can outweigh everything else.
# data/README.md credits the data.
seed: 1
data:
  source: data/digits.csv.gz
  target: [digit]
  task: classification
  holdout: 0.2
model:
  hidden: [128]
  activation: relu6
  weights: int8
faults:
  model: weight-bit-flip
  protect: [biases]
  count: 4
  min_certified_accuracy: 0.9
loss:
  certified: 0.9
train:
  epochs: 100
proof:
  work_limit: 5000
output: flips.tflite
