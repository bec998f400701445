"""The platforms whose personal exports can be read."""

from symptrace.readers.exports import (
    bluesky,
    chatgpt,
    claude,
    discord,
    facebook,
    instagram,
    mastodon,
    messenger,
    reddit,
    telegram,
    tiktok,
    whatsapp,
    x,
    youtube,
)
from symptrace.readers.exports.platform import ExportPlatform

PLATFORMS: list[ExportPlatform] = [
    reddit,
    x,
    mastodon,
    whatsapp,
    discord,
    tiktok,
    youtube,
    bluesky,
    claude,
    chatgpt,
    telegram,
    facebook,
    instagram,
    messenger,  # after Facebook and Instagram, because it refuses their other files
]
"""A file belongs to the first platform whose `is_post_file` accepts it."""
