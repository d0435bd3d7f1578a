# What each algorithm searches when its config has no `search:` block.
_replay: &replay
  learning_rate: {low: 1e-4, high: 4e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  batch_size: [64, 128, 256, 512]
  n_steps: {low: 1, high: 5}
  policy_kwargs.net_arch: [[64, 64], [128, 128], [256, 256]]

_targets: &targets
  <<: *replay
  tau: {low: 0.002, high: 0.05, log: true}

_rollouts: &rollouts
  learning_rate: {low: 1e-4, high: 3e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99, 0.995]
  gae_lambda: [0.8, 0.9, 0.95, 0.98, 1.0]
  normalize: [false, true]
  policy_kwargs.log_std_init: {low: -2, high: 0.5}

sac: &sac
  <<: *targets
  ent_coef: [auto, auto_0.1, auto_0.01]

tqc:
  <<: *sac
  top_quantiles_to_drop_per_net: {low: 0, high: 5}

_pixels: &pixels
  learning_rate: {low: 1e-4, high: 2e-3, log: true, schedule: linear}
  gamma: [0.95, 0.97, 0.98, 0.99]
  batch_size: [32, 64, 128, 256]
  n_steps: {low: 1, high: 4}
  tau: {low: 0.005, high: 0.05, log: true}
  policy_kwargs.features_dim: [32, 50, 100]

drqv2:
  <<: *pixels
  shift: {low: 1, high: 4}
  stddev_end: {low: 0.05, high: 0.3}

sac_ae:
  <<: *pixels
  ent_coef_start: {low: 0.01, high: 0.3, log: true}
  latent_penalty: {low: 1e-7, high: 1e-4, log: true}

crossq:
  <<: *replay
  policy_kwargs.net_arch: [[256, 256], [512, 512]]
  policy_delay: {low: 1, high: 3}

ddpg: &ddpg
  <<: *targets
  noise_type: [normal, ornstein-uhlenbeck]
  noise_std: {low: 0.05, high: 0.5, log: true}

td3:
  <<: *ddpg
  policy_delay: {low: 1, high: 3}

dqn: &dqn
  <<: *replay
  target_update_interval: {low: 100, high: 10000, log: true}
  exploration_fraction: {low: 0.02, high: 0.5}
  exploration_final_eps: {low: 0.005, high: 0.2, log: true}

qrdqn: *dqn

ppo: &ppo
  <<: *rollouts
  n_steps: [128, 256, 512, 1024, 2048]
  batch_size: [32, 64, 128]
  n_epochs: [5, 10, 20]
  clip_range: [0.1, 0.2, 0.3]

ppo_lstm:
  <<: *ppo
  policy_kwargs.lstm_hidden_size: [32, 64, 128, 256]

a2c:
  <<: *rollouts
  n_steps: [5, 8, 16, 32, 64]
  vf_coef: {low: 0.1, high: 1.0}

trpo:
  <<: *rollouts
  n_steps: [256, 512, 1024, 2048]
  target_kl: {low: 0.002, high: 0.05, log: true}
  n_critic_updates: [5, 10, 20]

ars:
  learning_rate: {low: 1e-3, high: 0.1, log: true}
  delta_std: {low: 0.005, high: 0.2, log: true}
  n_delta: [8, 16, 32]
  n_top: [2, 4, 8]
