description: Gymnasium's Pendulum-v1 is swung up and held, after 2,000 random steps. The cost is minus the mean return.
plant:
  name: gymnasium
  environment: Pendulum-v1
  outputs: [cosine, sine, speed]
  inputs: [torque]
  training_steps: 2000
  episodes: 3
  # The reward is −(θ² + 0.1 speed² + 0.001 torque²). These weights give θ² near the top and at the bottom.
  reference: {cosine: 1, sine: 0, speed: 0}
  weight: {cosine: 2.467, sine: 1, speed: 0.1, torque: 0.001}
  success: {cosine: [0.98, null], speed: [-1, 1]}  # upright: within 0.2 rad, and slow
horizon: 25
reference: rule_based
baseline: rule_based
methods:
  rule_based: {controller: gpmpc.control.swing_up:SwingUp}
  persistence: {controller: null}
  arx:
  narx:
  state_space:
  neural:
  gp:
  auto:
  sa_tuned:
    description: The tree model that did best on development seeds.
    model: {name: sa, leaf_size: 30, ridge: 1e-4, output_lags: 1, disturbance_lags: 0}
