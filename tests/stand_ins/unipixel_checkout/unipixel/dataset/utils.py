def process_vision_info(messages, return_video_kwargs):
    parts = [part for message in messages for part in message["content"] if part["type"] == "video"]
    videos = [[frame.resize((56, 28)) for frame in part["video"]] for part in parts]
    return None, videos or None, {"fps": [2.0] * len(videos)}
