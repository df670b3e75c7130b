"""The overlap of two boxes, which may be rotated."""

Corners = tuple[tuple[float, float], ...]


def polygon_iou(first: Corners, second: Corners) -> float:
    """Of their convex hulls, because corners come in no fixed order."""
    from shapely import MultiPoint

    hull, other = MultiPoint(first).convex_hull, MultiPoint(second).convex_hull
    overlap = hull.intersection(other).area
    return overlap / (hull.area + other.area - overlap) if overlap else 0.0
