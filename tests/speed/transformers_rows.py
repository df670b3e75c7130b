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


def lead_at_fork(engine, request, ours):
    """The logits by which plain `generate`'s token led the runner-up, where `ours` goes another way."""
    length, output = plain_generate(engine, request, output_logits=True)
    tokens = output.sequences[0, length:].tolist()
    forks = (at for at in range(len(tokens)) if not ours.startswith(engine.text_of(tokens[: at + 1])))
    best, second = output.logits[next(forks, -1)][0].topk(2).values.tolist()
    return best - second


@dataclass
class Comparison:
    plain_seconds: float
    our_seconds: float
    plain: list[str]
    ours: list[str]
    forks: dict[str, float]  # `lead_at_fork` by id, for replies that differ: bfloat16 can turn a near tie


def compare(model, requests):
    """Time both on one loaded model, after a question that pages the weights in and warms the kernels."""
    engine = model.load()
    our_replies(engine, requests[:1])
    began = time.perf_counter()
    ours = our_replies(engine, requests)
    between = time.perf_counter()
    plain = plain_replies(engine, requests)
    plain_seconds = time.perf_counter() - between
    replies = zip(requests, ours, plain, strict=True)
    forks = {
        request.id: lead_at_fork(engine, request, one) for request, one, other in replies if one != other
    }
    return Comparison(plain_seconds, between - began, plain, ours, forks)
