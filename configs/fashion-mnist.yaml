# A Fashion-MNIST classifier that is certified against any 8 crashes in each hidden layer.
# The data is by Zalando Research (Xiao, Rasul and Vollgraf, 2017), and the paths are those of
# Debian's package: apt install dataset-fashion-mnist
seed: 1
data:
  source: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
  labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  task: classification
  holdout: 0.05 # picks the epoch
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
  min_certified_accuracy: 0.81
loss:
  certified: 0.96
train:
  epochs: 100
  input_noise: 0.2
proof:
  time_limit: 90s # it needs about 5 s on two idle cores
output: fashion-mnist.pt
