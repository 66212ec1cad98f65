seed: 1
data:
  source: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
  labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  task: classification
  holdout: 0.1
  test:
    source: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
model:
  hidden: [256, 256]
  activation: sigmoid
  k: 1
faults:
  model: crash
  count: [8, 8]
loss:
  certified: 0.7
train:
  epochs: 4
output: fashion-mnist.pt
