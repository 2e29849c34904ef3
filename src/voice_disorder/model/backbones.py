"""Pre-trained speech encoders behind one interface: unpadded windows in, hidden states out."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
import transformers
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers.audio_utils import mel_filter_bank
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from ..audio.loading import SAMPLING_RATE


class Backbone(nn.Module):
    """Hidden state 0 is the front end's output, and state n that of layer n.

    The front end sees each window alone, since padding would change its normalisation. The
    layers see the batch, with the padding masked.
    """

    depth_key: ClassVar[str] = "num_hidden_layers"
    # Training tricks that break sums over layers, DDP or short clips.
    switched_off: ClassVar[dict[str, Any]] = {}
    lora_targets: ClassVar[tuple[str, ...]] = ()
    key_mapping: ClassVar[dict[str, str] | None] = None

    network: Any
    width: int

    def front_end(self, window: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def run_layers(
        self, frames: torch.Tensor, mask: torch.Tensor, depth: int
    ) -> list[torch.Tensor]:
        raise NotImplementedError

    def unfreeze(self) -> None:
        self.requires_grad_(True)

    def forward(
        self, windows: Sequence[torch.Tensor], depth: int
    ) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Hidden states 0 to `depth`, each [window, frame, width], and the mask of real frames."""
        frames = [self.front_end(window) for window in windows]
        padded = pad_sequence(frames, batch_first=True)
        lengths = torch.tensor([len(part) for part in frames], device=padded.device)
        mask = torch.arange(padded.shape[1], device=padded.device) < lengths[:, None]
        return self.run_layers(padded, mask, depth), mask


def attention_mask(mask: torch.Tensor) -> torch.Tensor | None:
    return None if len(mask) == 1 else mask[:, None, None, :]


class Wav2Vec2Backbone(Backbone):
    """wav2vec 2.0 and HuBERT."""

    switched_off: ClassVar = {"layerdrop": 0.0, "mask_time_prob": 0.0, "mask_feature_prob": 0.0}
    lora_targets: ClassVar[tuple[str, ...]] = ("q_proj", "v_proj", "intermediate_dense")
    attention: ClassVar[str] = "sdpa"

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        network_config = transformers.AutoConfig.for_model(**config)
        self.network = transformers.AutoModel.from_config(
            network_config, attn_implementation=self.attention
        )
        self.width = network_config.hidden_size

    def front_end(self, window: torch.Tensor) -> torch.Tensor:
        standard = functional.layer_norm(window, window.shape).to(self.network.dtype)
        convolved = self.network.feature_extractor(standard[None]).transpose(1, 2)
        projected = self.network.feature_projection(convolved)
        # wav2vec 2.0 and WavLM also return the projection's input.
        return (projected[0] if isinstance(projected, tuple) else projected)[0]

    def run_layers(
        self, frames: torch.Tensor, mask: torch.Tensor, depth: int
    ) -> list[torch.Tensor]:
        encoder = self.network.encoder
        frames = frames + encoder.pos_conv_embed(frames)
        if not self.network.config.do_stable_layer_norm:
            frames = encoder.layer_norm(frames)
        states = [encoder.dropout(frames)]
        self._append_layers(states, mask, depth)
        return states

    def _append_layers(self, states: list[torch.Tensor], mask: torch.Tensor, depth: int) -> None:
        for layer in self.network.encoder.layers[:depth]:
            states.append(layer(states[-1], attention_mask=attention_mask(mask)))

    def unfreeze(self) -> None:
        super().unfreeze()
        # As is usual for these networks, the convolutions stay as they were pre-trained.
        self.network.feature_extractor._freeze_parameters()
        if self.network.config.do_stable_layer_norm:
            self.network.encoder.layer_norm.requires_grad_(False)


class WavLMBackbone(Wav2Vec2Backbone):
    # Its attention reads the projections' weights directly, which would bypass an adapter.
    lora_targets = ("intermediate_dense", "output_dense")
    attention = "eager"

    def _append_layers(self, states: list[torch.Tensor], mask: torch.Tensor, depth: int) -> None:
        bias = None
        for layer in self.network.encoder.layers[:depth]:
            state, bias = layer(states[-1], attention_mask=mask, position_bias=bias)[:2]
            states.append(state)


class WhisperBackbone(Backbone):
    """Whisper's encoder, on the window itself rather than on 30 s of padding."""

    depth_key = "encoder_layers"
    switched_off: ClassVar = {"encoder_layerdrop": 0.0}
    lora_targets = ("q_proj", "v_proj", "fc1")
    key_mapping: ClassVar = {r"^(model\.)?encoder\.": ""}

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        network_config = transformers.AutoConfig.for_model(**config, attn_implementation="sdpa")
        self.network = WhisperEncoder(network_config)
        self.width = network_config.d_model
        self.log_mel = LogMel(network_config.num_mel_bins)

    def front_end(self, window: torch.Tensor) -> torch.Tensor:
        frames = self.log_mel(window).to(self.network.dtype)
        for convolution in (self.network.conv1, self.network.conv2):
            # As a matrix product: faster for ever-changing lengths, and exact on a GPU.
            patches = functional.pad(frames, (0, 0, 1, 1)).unfold(0, 3, convolution.stride[0])
            weight = convolution.weight.flatten(1)
            frames = functional.gelu(
                functional.linear(patches.flatten(1), weight, convolution.bias)
            )
        return frames

    def run_layers(
        self, frames: torch.Tensor, mask: torch.Tensor, depth: int
    ) -> list[torch.Tensor]:
        states = [frames]
        state = frames + self.network.embed_positions.weight[: frames.shape[1]]
        for layer in self.network.layers[:depth]:
            state = layer(state, attention_mask(mask))
            states.append(state)
        return states

    def unfreeze(self) -> None:
        super().unfreeze()
        self.network.embed_positions.requires_grad_(False)
        self.network.layer_norm.requires_grad_(False)


class LogMel:
    """Whisper's log-mel spectrogram, [frame, band]: 25 ms frames, 10 ms apart, 80 dB deep."""

    frame, hop = 400, 160

    def __init__(self, bands: int) -> None:
        self.filters = mel_filter_bank(
            self.frame // 2 + 1, bands, 0, SAMPLING_RATE / 2, SAMPLING_RATE, "slaney", "slaney"
        ).astype("float32")

    def __call__(self, window: torch.Tensor) -> torch.Tensor:
        with torch.autocast(window.device.type, enabled=False):
            taper = torch.hann_window(self.frame, device=window.device)
            spectrum = torch.stft(window, self.frame, self.hop, window=taper, return_complex=True)
            power = (spectrum.real**2 + spectrum.imag**2).T
            mel = power @ torch.from_numpy(self.filters).to(window.device)
            level = mel.clamp(min=1e-10).log() / math.log(10)
            return (torch.maximum(level, level.max() - 8) + 4) / 4
