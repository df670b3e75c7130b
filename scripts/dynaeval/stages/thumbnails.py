"""Write a dataset's items for the browser, with small copies of their pictures. No model has a part in it."""

import base64
import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice
from typing import Any

from tqdm import tqdm

from dynaeval.media.images import load_pictures
from dynaeval.records import BoxItem, ChangeItem, ChoiceItem, Item, MaskItem, Picture, TextItem, Video
from dynaeval.report.page.chunks import BROWSER, CHUNK, layers_of, mask_places, positions_shown, write_chunk
from dynaeval.store import read_items

PIXELS = 200 * 200


def pictures_of(item: Item) -> list[tuple[Picture, str]]:
    """With their captions."""
    media = item.media
    if isinstance(media, Video):
        return [(media.frame(at), f"frame {at + 1} of {media.count}") for at in positions_shown(item)]
    return [(media[at], media[at].date) for at in positions_shown(item)]


def thumbnails_of(pictures: Sequence[Picture]) -> list[str]:
    addresses = []
    for image in load_pictures(pictures, PIXELS):
        image.save(file := io.BytesIO(), "JPEG", quality=70)
        addresses.append(f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}")
    return addresses


def truth_of(item: Item) -> dict[str, Any]:
    match item:
        case ChoiceItem():
            return {"options": item.options, "truth": ", ".join(item.answer)}
        case TextItem():
            return {"truth": item.reference}
        case BoxItem():
            return {"corners": item.corners}
        case MaskItem():
            return {"layers": layers_of(mask_places(item), item.masks, None)}
        case ChangeItem():
            return {"layers": layers_of({}, None, item.change)}


def chunk_of(items: Sequence[Item], pool: ThreadPoolExecutor) -> dict[str, Any]:
    shown = list(map(pictures_of, items))
    numbers = {one: at for at, one in enumerate(dict.fromkeys(one for own in shown for one, _ in own))}
    by_file = [list(own) for _, own in groupby(numbers, lambda picture: picture.path)]
    return {
        "thumbnails": [address for own in pool.map(thumbnails_of, by_file) for address in own],
        "items": [
            {
                "id": item.id,
                "kind": item.kind,
                "question": item.question,
                "pictures": [(numbers[picture], caption) for picture, caption in own],
                **truth_of(item),
            }
            for item, own in zip(items, shown, strict=True)
        ],
    }


def chunks_of(items: Iterator[Item]) -> Iterator[list[Item]]:
    while chunk := list(islice(items, CHUNK)):
        yield chunk


def run(dataset: str, threads: int = 1) -> None:
    items = iter(tqdm(read_items(dataset), f"thumbnails of {dataset}", unit="item", delay=10))
    with ThreadPoolExecutor(threads) as pool:
        for number, chunk in enumerate(chunks_of(items)):
            write_chunk(BROWSER / "items" / dataset, number, chunk_of(chunk, pool))
