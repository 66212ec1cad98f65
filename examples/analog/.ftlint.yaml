title: Digit reader on an analog array
author: A. Engineer
work-limit: 4000
models:
  - path: analog.pt
    ignore-recorded: true # AN-1 restates the model's own requirement
    requirements:
      - id: AN-1
        title: Drift and stuck cells leave most digits right, in the worst case
        fault-model: weight-stuck-at
        drift: 3%
        stuck-at: [0, min, max]
        faults: 4
        min-certified-accuracy: 0.85
      - id: AN-2
        title: Programming and read noise rarely change the class
        fault-source:
          - weight-noise noise=5%
          - sum-noise noise=1%
        trials: 1000
        min-accuracy: 95%
        max-sdc-rate: 2%
