"""A small network over a backbone's frames, trained to hear the voice through any channel."""

import math
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional
from transformers import initialization

DILATIONS = (1, 2, 4)
KERNEL = 3
DROPOUT = 0.1
POOLINGS_PER_MEMBER = 2


def network_frames(
    states: Sequence[torch.Tensor], contours: torch.Tensor, mask: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """What a network reads, [window, frame, value], and the mask of real frames.

    A frame holds the hidden states, then the contours. It is the mean of two of the backbone's,
    which halves the network's work.
    """
    frames = torch.cat([*states, contours.to(states[0])], dim=2)
    return (frames[:, :-1:2] + frames[:, 1::2]) / 2, mask[:, 1::2]


class FrameNetwork(nn.Module):
    """An ensemble of convolutional networks, from a window's frames to one vector.

    The members have the same shape and share no weight, so each can be trained on other speakers.
    They run together, as batched matrix products.

    Args:
        states: How many of the backbone's hidden states it reads, from state 0 on.
        inputs: The values in a frame: those states, then the contours of `Periodicity`.
        members: How many networks.
        width: The channels of each.
    """

    def __init__(self, states: int, inputs: int, members: int, width: int) -> None:
        super().__init__()
        self.states, self.members, self.width = states, members, width
        self.dropout = DROPOUT
        self.input_mean = nn.Buffer(torch.zeros(inputs))
        self.input_scale = nn.Buffer(torch.ones(inputs))
        self.projection = nn.Linear(inputs, members * width)
        self.kernels = nn.Parameter(torch.empty(len(DILATIONS), members, KERNEL * width, width))
        self.biases = nn.Parameter(torch.empty(len(DILATIONS), members, 1, width))
        self.attention = nn.Parameter(torch.empty(members, width, 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(KERNEL * self.width)
        initialization.uniform_(self.kernels, -bound, bound)
        for values in (self.biases, self.attention, self.input_mean):
            initialization.zeros_(values)
        initialization.ones_(self.input_scale)

    @property
    def size(self) -> int:
        """The length of its vector, in which each member's part follows the last one's."""
        return self.members * POOLINGS_PER_MEMBER * self.width

    def forward(self, frames: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """From what `network_frames` gives to [window, size]."""
        # Standardising the weights is less work than standardising every frame.
        weight = self.projection.weight / self.input_scale
        projected = functional.linear(
            frames, weight, self.projection.bias - weight @ self.input_mean
        )
        # From here on: [member, window, frame, channel].
        hidden = projected.unflatten(2, (self.members, self.width)).permute(2, 0, 1, 3).contiguous()
        is_real = mask[..., None]
        for block, dilation in enumerate(DILATIONS):
            active = functional.gelu(functional.layer_norm(hidden, (self.width,))) * is_real
            padded = functional.pad(active, (0, 0, dilation, dilation))
            patches = torch.cat(
                [padded[:, :, : -2 * dilation], active, padded[:, :, 2 * dilation :]], dim=3
            )
            change = torch.baddbmm(self.biases[block], patches.flatten(1, 2), self.kernels[block])
            # Whole channels are dropped, since neighbouring frames would fill in for single ones.
            kept = functional.dropout(
                torch.ones_like(hidden[:, :, :1]), self.dropout, self.training
            )
            hidden = hidden + change.view_as(hidden) * kept

        salience = (hidden.flatten(1, 2) @ self.attention).view_as(hidden[..., :1])
        shares = salience.masked_fill(~is_real, -torch.inf).softmax(dim=2)
        attended = (shares * hidden).sum(dim=2)
        mean = (functional.gelu(hidden) * is_real).sum(dim=2) / is_real.sum(dim=1)
        return torch.cat([attended, mean], dim=2).transpose(0, 1).flatten(1)
