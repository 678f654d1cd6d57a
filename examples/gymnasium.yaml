description: Gymnasium's pendulum under weak gravity. With no goal stated, one is fitted to the logged rewards.
plant:
  name: gymnasium
  environment: Pendulum-v1
  arguments: {g: 3}
  outputs: [cosine, sine, speed]
  inputs: [torque]
  training_steps: 1000
  episodes: 2
  success: {cosine: [0.98, null]}
horizon: 20
seeds: 3
methods:
  rule_based:
  gp: {model: {lags: 1}, controller: {iterations: 5}}
