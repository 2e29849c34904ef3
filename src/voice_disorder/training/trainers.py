"""The `Trainer`, set up for an expert's head alone or for its backbone too."""

import gc
import math
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainingArguments

from voice_disorder.model.experts import Expert
from voice_disorder.model.modeling import VoiceDisorderModel
from voice_disorder.training.clips import Clips
from voice_disorder.training.processes import PATIENCE, processes, use_cpu
from voice_disorder.training.recipe import ExpertRecipe

ITERATIONS_PER_STEP = 25


class HeadObjective(nn.Module):
    """The loss of a head over all its training windows at once."""

    def __init__(
        self,
        expert: Expert,
        standard: torch.Tensor,
        examples: dict[str, torch.Tensor],
        settings: ExpertRecipe,
        anchors: dict[str, torch.Tensor],
    ) -> None:
        super().__init__()
        self.expert, self.settings, self.anchors = expert, settings, anchors
        device = expert.feature_mean.device
        self.standard = standard.to(device)
        self.examples = {name: values.to(device) for name, values in examples.items()}

    def forward(self) -> torch.Tensor:
        labels, weights, takes = (self.examples[name] for name in ("labels", "weights", "takes"))
        logits = self.expert.head(self.standard)
        loss = functional.cross_entropy(logits, labels, reduction="none")
        if self.settings.consistency:
            # A recording and its augmented copies should get the same logits.
            centred = logits - logits.mean(dim=1, keepdim=True)
            sums = centred.new_zeros(int(takes.max()) + 1, centred.shape[1]).index_add(
                0, takes, centred
            )
            spread = centred - sums[takes] / takes.bincount()[takes, None]
            loss = loss + self.settings.consistency * spread.square().sum(dim=1)
        distance = sum(
            (weight - self.anchors.get(name, 0)).square().sum()
            for name, weight in self.expert.named_parameters()
            if name.endswith("weight")
        )
        # The penalty is a prior, so it counts for less the more recordings there are.
        return ((loss * weights).sum() + self.settings.l2 * distance) / weights.sum()


class SelfEvaluatingLbfgs(torch.optim.LBFGS):
    """L-BFGS evaluates the loss as often as its line search needs, not once a step."""

    def __init__(self, objective: HeadObjective, iterations: int) -> None:
        super().__init__(
            objective.parameters(),
            max_iter=iterations,
            history_size=ITERATIONS_PER_STEP,
            tolerance_change=1e-6,
            line_search_fn="strong_wolfe",
        )
        self.objective = objective

    def step(self, closure: Any = None) -> Any:
        def evaluate() -> torch.Tensor:
            self.zero_grad()
            loss = _finite(self.objective(), "its features or its l2 are out of range")
            loss.backward()
            return loss

        return super().step(evaluate)


class HeadTrainer(Trainer):
    def training_step(self, *_: Any, **__: Any) -> torch.Tensor:
        """The optimiser does the work. Every process has the whole batch, so none is exchanged."""
        return torch.zeros((), device=self.args.device)


def train_head(objective: HeadObjective, seed: int) -> None:
    steps = math.ceil(objective.settings.steps / ITERATIONS_PER_STEP)
    optimizer = SelfEvaluatingLbfgs(objective, math.ceil(objective.settings.steps / steps))
    _train(
        HeadTrainer,
        objective,
        range(steps * processes().num_processes),
        lambda batch: {"step": torch.tensor(batch)},
        optimizer,
        seed=seed,
        max_steps=steps,
        per_device_train_batch_size=1,
        lr_scheduler_type="constant",
        max_grad_norm=0,
        disable_tqdm=True,
    )
    # The Trainer's cycles outlive it, and must not keep a copy of the features alive.
    del objective.standard
    optimizer.state.clear()


class FineTuningObjective(nn.Module):
    """The weighted loss of one expert, from audio."""

    def __init__(self, model: VoiceDisorderModel, name: str) -> None:
        super().__init__()
        self.model, self.name = model, name

    def forward(
        self, windows: list[torch.Tensor], labels: torch.Tensor, weights: torch.Tensor
    ) -> dict[str, torch.Tensor]:
        logits = self.model.experts[self.name](self.model.features(self.name, windows))
        loss = (functional.cross_entropy(logits, labels, reduction="none") * weights).mean()
        return {"loss": _finite(loss, "lower its learning_rate")}


def fine_tune(
    model: VoiceDisorderModel,
    name: str,
    clips: Clips,
    examples: Sequence[tuple[int, int, float]],
    settings: ExpertRecipe,
    seed: int,
) -> None:
    """Train an expert's head with its adapter or its whole backbone, on (clip, label, weight)."""

    def collate(batch: list[tuple[int, int, float]]) -> dict[str, Any]:
        indices, labels, weights = zip(*batch, strict=True)
        choices = [clips.windows(index) for index in indices]
        windows = [part[int(torch.randint(len(part), ()))] for part in choices]
        return {
            "windows": windows,
            "labels": torch.tensor(labels),
            "weights": torch.tensor(weights),
        }

    model.requires_grad_(False)
    model.experts[name].requires_grad_(True)
    backbone = model.backbones[model.config.experts[name]["backbone"]]
    backbone.unfreeze()
    for key, weight in backbone.named_parameters():
        if model.config.experts[name]["mode"] == "lora":
            weight.requires_grad_("lora_" in key and f".{name}." in key)
    on_gpu = not use_cpu()
    _train(
        Trainer,
        FineTuningObjective(model, name),
        examples,
        collate,
        None,
        seed=seed,
        max_steps=settings.steps,
        # The recipe's batch is the whole one, however many processes share it.
        per_device_train_batch_size=math.ceil(settings.batch_size / processes().num_processes),
        learning_rate=settings.learning_rate,
        warmup_steps=math.ceil(settings.warmup_ratio * settings.steps),
        bf16=on_gpu and torch.cuda.is_bf16_supported(including_emulation=False),
        fp16=on_gpu and not torch.cuda.is_bf16_supported(including_emulation=False),
        ddp_find_unused_parameters=True,
    )
    model.eval().zero_grad()
    gc.collect()  # the Trainer's cycles hold the optimiser's state


def _train(
    trainer_class: type[Trainer],
    objective: nn.Module,
    examples: Sequence[Any],
    collate: Callable[[list[Any]], dict[str, Any]],
    optimizer: torch.optim.Optimizer | None,
    **options: Any,
) -> None:
    with tempfile.TemporaryDirectory() as unused:
        arguments = TrainingArguments(
            output_dir=unused,
            use_cpu=use_cpu(),
            report_to="none",
            save_strategy="no",
            logging_strategy="no",
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            ddp_timeout=int(PATIENCE.total_seconds()),
            **options,
        )
        # Several GPUs are used through `accelerate launch`. DataParallel would split the windows.
        arguments._n_gpu = min(arguments.n_gpu, 1)
        if optimizer is not None:
            arguments.mixed_precision = "no"  # L-BFGS needs full precision, whatever was launched
        trainer = trainer_class(
            objective, arguments, collate, train_dataset=examples, optimizers=(optimizer, None)
        )
        trainer.remove_callback(PrinterCallback)
        if trainer.pop_callback(ProgressCallback):
            trainer.add_callback(QuietProgress)
        # The Trainer collects garbage as it starts, which takes longer than a head's training.
        gc.freeze()
        try:
            trainer.train()
        finally:
            gc.unfreeze()


class QuietProgress(ProgressCallback):
    def on_log(self, *_: Any, **__: Any) -> None:
        """The bar alone, without the Trainer's closing statistics."""


def _finite(loss: torch.Tensor, advice: str) -> torch.Tensor:
    if not loss.isfinite():
        raise FloatingPointError(f"An expert's training loss became {loss.item()}: {advice}.")
    return loss
