"""DrQ-v2's update as the paper gives it, in fp32 and with nothing tuned.

The benchmark times ours against it, and the tests compare the weights that the two arrive at.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def shifted(images: Tensor, limit: int) -> Tensor:
    """Pad with the border, and read a window at a random offset through bilinear sampling."""
    size, _, height, width = images.shape
    padded = functional.pad(images, (limit,) * 4, mode="replicate")
    tops, lefts = torch.randint(2 * limit + 1, (2, size, 1, 1))
    ys = (torch.arange(height)[:, None] + tops + 0.5) / (height + 2 * limit)
    xs = (torch.arange(width) + lefts + 0.5) / (width + 2 * limit)
    grid = 2 * torch.stack(torch.broadcast_tensors(xs, ys), -1) - 1
    return functional.grid_sample(padded, grid, align_corners=False)


def _trunk(n_features: int) -> nn.Module:
    return nn.Sequential(nn.Linear(n_features, 50), nn.LayerNorm(50), nn.Tanh())


def _head(n_inputs: int, width: int, n_outputs: int) -> nn.Module:
    hidden = (nn.Linear(n_inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    return nn.Sequential(*hidden, nn.Linear(width, n_outputs))


class _Critic(nn.Module):
    def __init__(self, n_features: int, n_actions: int, width: int) -> None:
        super().__init__()
        self.trunk = _trunk(n_features)
        self.first, self.second = (_head(50 + n_actions, width, 1) for _ in range(2))

    def forward(self, features: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        rows = torch.cat((self.trunk(features), actions), 1)
        return self.first(rows), self.second(rows)


class PlainDrQv2(nn.Module):
    def __init__(self, shape: tuple[int, ...], n_actions: int, width: int = 1024) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(shape[0], 32, 3, stride=2), nn.ReLU())
        for _ in range(3):
            self.encoder.extend(nn.Sequential(nn.Conv2d(32, 32, 3), nn.ReLU()))
        n_features = self.encoder(torch.zeros(shape)).numel()
        self.actor = nn.Sequential(_trunk(n_features), _head(50, width, n_actions), nn.Tanh())
        self.critic, self.target = (_Critic(n_features, n_actions, width) for _ in range(2))
        self.target.load_state_dict(self.critic.state_dict())
        self.critic_adam, self.actor_adam = (
            torch.optim.Adam(nn.ModuleList(modules).parameters(), lr=1e-4)
            for modules in ([self.encoder, self.critic], [self.actor])
        )

    def encode(self, images: Tensor) -> Tensor:
        return self.encoder(shifted(images.float(), 4) / 255 - 0.5).flatten(1)

    def noisy_actions(self, features: Tensor, stddev: float) -> Tensor:
        means = self.actor(features)
        actions = means + (stddev * torch.randn_like(means)).clamp(-0.3, 0.3)
        return actions - actions.detach() + actions.detach().clamp(-1, 1)

    def update(self, batch: Any, stddev: float) -> tuple[float, float]:
        """One step on SB3's n-step samples. Returns the critics' loss and the actor's."""
        features = self.encode(batch.observations)
        with torch.no_grad():
            later = self.encode(batch.next_observations)
            later_value = torch.min(*self.target(later, self.noisy_actions(later, stddev)))
            wanted = batch.rewards + (1 - batch.dones) * batch.discounts * later_value
        first, second = self.critic(features, batch.actions)
        critic_loss = functional.mse_loss(first, wanted) + functional.mse_loss(second, wanted)
        self.critic_adam.zero_grad()
        critic_loss.backward()
        self.critic_adam.step()

        features = features.detach()
        actor_loss = -torch.min(*self.critic(features, self.noisy_actions(features, stddev))).mean()
        self.actor_adam.zero_grad()
        actor_loss.backward()
        self.actor_adam.step()

        with torch.no_grad():
            for slow, quick in zip(self.target.parameters(), self.critic.parameters(), strict=True):
                slow.copy_(0.99 * slow + 0.01 * quick)
        return critic_loss.item(), actor_loss.item()
