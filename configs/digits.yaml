# A classifier of handwritten digits that stays right when any 4 of its neurons crash.
# data/README.md credits the data.
seed: 1
data:
  source: data/digits.csv.gz
  target: [digit]
  task: classification
  holdout: 0.2
model:
  hidden: [128]
  activation: sigmoid
faults:
  model: crash
  count: [4]
  min_certified_accuracy: 0.9
loss:
  certified: 0.9
output: digits.pt
