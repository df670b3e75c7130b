"""The transformers back end beside one processor call and one `generate` call for each question."""

import time

import torch

from dynaeval.models.transformers import Transformers


def plain_generate(engine, request, **options):
    """Nothing is kept from one question to the next. Gives the prompt's length and `generate`'s output."""
    encoder = engine.encoder
    inputs = encoder.encode(encoder.processor, *encoder.load_media(request), request.text)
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


def compare(model, requests):
    """Seconds for the baseline and for ours, and the replies that differ, each with the plain one.

    Both use one loaded model, after a question that pages the weights in and warms the kernels.
    """
    engine = model.load()
    our_replies(engine, requests[:1])
    began = time.perf_counter()
    ours = our_replies(engine, requests)
    between = time.perf_counter()
    plain = plain_replies(engine, requests)
    plain_seconds = time.perf_counter() - between
    differing = {
        request: pair for request, *pair in zip(requests, ours, plain, strict=True) if pair[0] != pair[1]
    }
    # In 16 bits, rounding can turn a close call. In 32 bits there is no such excuse.
    if differing:
        exact = model.model_copy(update={"dtype": "float32"}).load()
        assert our_replies(exact, [*differing]) == plain_replies(exact, [*differing])
    return plain_seconds, between - began, differing
