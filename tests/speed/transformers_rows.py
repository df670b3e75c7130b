"""The transformers back end beside one processor call and one `generate` call for each question."""

import time
from dataclasses import dataclass

import torch

from dynaeval.models.transformers import Transformers


def plain_generate(engine, request, **options):
    """Nothing is kept from one question to the next. Gives the prompt's length and `generate`'s output."""
    prompter = engine.prompter
    inputs = prompter.encode(prompter.processor, *prompter.load_media(request), request.text)
    with torch.inference_mode():
        output = engine.model.generate(
            **engine.placed(inputs),
            max_new_tokens=request.max_new_tokens,
            return_dict_in_generate=True,
            **options,
        )
    return inputs["input_ids"].shape[1], output


def plain_replies(model, requests):
    """`model` is a `Transformers`, or what its `load` gave, which leaves loading out of a timing."""
    engine = model.load() if isinstance(model, Transformers) else model
    outputs = (plain_generate(engine, request) for request in requests)
    return [engine.text_of(output.sequences[0, length:].tolist()) for length, output in outputs]


def our_replies(engine, requests):
    replies = dict(engine.answer(iter(requests)))
    return [replies[request].text for request in requests]


@dataclass
class Comparison:
    plain_seconds: float
    our_seconds: float
    plain: list[str]
    ours: list[str]

    @property
    def differing(self):
        return [
            at for at, (plain, ours) in enumerate(zip(self.plain, self.ours, strict=True)) if plain != ours
        ]


def compare(model, requests):
    """Time both on one loaded model, after a question that pages the weights in and warms the kernels."""
    engine = model.load()
    our_replies(engine, requests[:1])
    began = time.perf_counter()
    ours = our_replies(engine, requests)
    between = time.perf_counter()
    plain = plain_replies(engine, requests)
    return Comparison(time.perf_counter() - between, between - began, plain, ours)
