# The Hermite experiment of Sum's paper on multiple-node faults: 37 Gaussians, fitted in closed
# form for the least expected error when each of them crashes with probability 0.1.
#
#   fttrain --config configs/rbf.yaml
#   fttrain --config configs/rbf.yaml --set model.solver=pseudo-inverse    # the baseline
#   fttrain rbf-study                                                      # every method, 20 seeds
seed: 1
data:
  source: hermite
  hermite: {from: -10, to: 10, rows: 1000, noise_variance: 0.04}
model:
  type: rbf
  centers: {from: -9, to: 9, count: 37}
  sigma: 0.49 # a Gaussian is exp(-(x - c)^2 / sigma)
  bias: false
faults:
  model: crash
  rate: 0.1
loss:
  multi_node: 1
output: model.pt
