# Handwritten digits on an analog array. Every weight and bias may be off by 3% at once, and any 4 cells
# besides may be stuck: at 0, or at the least or the greatest value of their tensor.
# data/README.md credits the data.
seed: 1
data:
  source: data/digits.csv.gz
  target: [digit]
  task: classification
  holdout: 0.2
model:
  hidden: [256]
  activation: sigmoid
faults:
  model: weight-stuck-at
  drift: 3%
  stuck_at: [0, min, max]
  count: 4
  min_certified_accuracy: 0.85
loss:
  certified: 0.9
train:
  epochs: 200
  input_noise: 0.15
proof:
  work_limit: 60000
output: analog.pt
