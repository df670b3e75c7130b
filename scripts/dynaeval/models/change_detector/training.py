"""The training loop: transformers' Trainer, resumed from its last whole checkpoint."""

import logging
import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from transformers import Trainer, TrainerCallback, TrainingArguments, set_seed
from transformers.trainer import TRAINER_STATE_NAME
from transformers.trainer_utils import get_last_checkpoint

from dynaeval.errors import UserError
from dynaeval.models.change_detector import ChangeDetector
from dynaeval.models.change_detector.crops import Crops
from dynaeval.models.change_detector.network import Network
from dynaeval.models.hardware import device, enough_memory, pick_dtype
from dynaeval.records import ChangeItem
from dynaeval.storage.files import read_json, write_atomically

WARMUP_SHARE = 0.05
WEIGHT_DECAY = 0.01
LOG_LINES = 20
log = logging.getLogger(__name__)


class OneDevice(TrainingArguments):
    """Trainer would multiply the batch by the GPUs that it sees, and so train another model."""

    @property
    def n_gpu(self) -> int:
        return min(1, super().n_gpu)


class KeepLog(TrainerCallback):
    """Trainer shows the loss on the terminal only."""

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        log.info("step %d: %s", state.global_step, logs)


def last_whole_checkpoint(folder: Path) -> str | None:
    """Trainer writes its state last, so a checkpoint without one was cut short by a kill."""
    while folder.is_dir() and (last := get_last_checkpoint(folder)):
        try:
            read_json(Path(last, TRAINER_STATE_NAME))
        except UserError:
            shutil.rmtree(last)
        else:
            return last
    return None


def fit(model: ChangeDetector, items: list[ChangeItem], checkpoints: Path, weights: Path) -> None:
    set_seed(model.seed)
    network, dtype = Network(model.checkpoint.folder(), model, len(items[0].classes)), pick_dtype(model.dtype)
    arguments = OneDevice(
        output_dir=str(checkpoints),
        seed=model.seed,
        max_steps=model.steps,
        per_device_train_batch_size=model.batch_size,
        lr_scheduler_type="cosine",
        warmup_steps=WARMUP_SHARE,
        use_cpu=device() == "cpu",
        bf16=dtype == torch.bfloat16,
        fp16=dtype == torch.float16,
        save_steps=model.save_every,
        save_total_limit=1,
        logging_steps=max(1, model.steps // LOG_LINES),
        logging_nan_inf_filter=False,
        dataloader_num_workers=model.loader_workers,
        report_to="none",
    )
    groups = [
        {"params": [*network.neck.parameters(), *network.head.parameters()], "lr": model.learning_rate},
        {"params": network.encoder.parameters(), "lr": model.encoder_learning_rate},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
    crops = Crops(items, network.window, model.steps * model.batch_size, model.seed, model.max_pixels)
    trainer = Trainer(
        network.to(arguments.device), arguments, train_dataset=crops, optimizers=(optimizer, None)
    )
    trainer.add_callback(KeepLog)

    resumed = last_whole_checkpoint(checkpoints)
    log.info("%s: training on %d pairs in %s, from %s", model.name, len(items), dtype, resumed or "the start")
    with enough_memory(model.name, "lower `batch_size` or `crop_pixels`"):
        trainer.train(resume_from_checkpoint=resumed)
    state = network.state_dict()
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise UserError(f"{model.name}: training diverged; lower learning_rate or encoder_learning_rate")
    write_atomically(weights, [save(state)])
