"""What DrQ-v2 and SAC-AE share: networks, the policy, augmentation and the training loop."""
