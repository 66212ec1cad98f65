# A Fashion-MNIST classifier in int8 that is certified against any 16 flips of its weights' bits.
# The data is by Zalando Research (Xiao, Rasul and Vollgraf, 2017), and the paths are those of
# Debian's package: apt install dataset-fashion-mnist
seed: 1
data:
  source: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
  labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  task: classification
  holdout: 0.1 # picks the epoch
  test:
    source: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
model:
  hidden: [256, 256]
  activation: hardtanh:0:1 # a ReLU that is clipped at 1
  weights: int8
faults:
  model: weight-bit-flip
  count: 16
  protect: biases
  min_certified_accuracy: 0.83
loss:
  certified: 0.87
  max_weight: [0.07, 0.12, 0.08] # a flip moves a weight by about the largest in its matrix
train:
  epochs: 30
  batch_size: 256
  learning_rate: 0.0015
  input_noise: 0.1
proof:
  time_limit: 120s
output: fashion-int8.onnx
