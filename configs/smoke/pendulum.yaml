extends: pendulum
plant: {steps: 40}
only: [oracle, rule_based, persistence]
