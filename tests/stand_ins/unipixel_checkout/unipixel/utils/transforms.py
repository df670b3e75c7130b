from torch.nn.functional import interpolate


def get_sam2_transform(size):
    return lambda frames: interpolate(frames.permute(0, 3, 1, 2) / 255, (size, size))
