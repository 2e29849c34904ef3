"""LoRA adapters, by which experts share one backbone and each tunes it for itself.

peft is imported by name, or every model on the Hub would require it.
"""

import importlib
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# peft keeps the active adapter in the shared layers, so threads must take turns.
ADAPTER_LOCK = threading.RLock()


def add_adapter(backbone: Any, name: str, rank: int) -> None:
    peft = importlib.import_module("peft")
    targets = list(backbone.lora_targets)
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that a second expert's adapter is a second
        peft.inject_adapter_in_model(config, backbone.network, adapter_name=name)


@contextmanager
def only_adapters(backbone: Any, own: str, from_outside: Sequence[str]) -> Iterator[None]:
    """Run the backbone with the expert's own adapter, and those that a user put on the model."""
    if not hasattr(backbone.network, "peft_config"):
        yield
        return
    names = [own, *from_outside] if own in backbone.network.peft_config else list(from_outside)
    with ADAPTER_LOCK:
        # peft would also freeze the other adapters, whose gradients may be yet to come.
        flags = [(weight, weight.requires_grad) for weight in backbone.parameters()]
        importlib.import_module("peft.functional").set_adapter(backbone.network, names)
        for weight, flag in flags:
            weight.requires_grad_(flag)
        yield
