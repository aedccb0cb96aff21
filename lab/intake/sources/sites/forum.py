"""Fetches topics from TVM's forum, which runs Discourse."""

import re

from lab.errors import InputError
from lab.intake.remote import MAX_PAGES, Sites, as_thread, connect, get, url_path_on_site
from lab.settings import Settings

_POSTS_AT_ONCE = 20


def uploads(sites: Sites) -> str:
    """Return a regular expression that matches the URLs of files uploaded to the forum."""
    return rf"{re.escape(sites.forum)}/uploads/(?:\w[\w.-]*/)*\w[\w.-]*"


def fetch(source: str, settings: Settings, sites: Sites) -> str | None:
    """Return the topic author's posts as one text, or None if `source` is not a forum topic."""
    path = url_path_on_site(source, sites.forum, "https://discuss.tvm.ai")
    number = re.match(r"/t/(?:(?!\d+(?:/|$))[^/]+/)?(\d+)(?:/|$)", path)
    if number is None:
        return None
    wanted, base = f"topic {number[1]} of the forum", f"{sites.forum}/t/{number[1]}"
    with connect(settings, wanted) as session:
        topic = get(session, f"{base}.json?include_raw=true", wanted).json()
        posts = list(topic["post_stream"]["posts"])
        loaded_ids = {post["id"] for post in posts}
        remaining_ids = [each for each in topic["post_stream"]["stream"] if each not in loaded_ids]
        for start in range(0, len(remaining_ids), _POSTS_AT_ONCE)[:MAX_PAGES]:
            query = "".join(
                f"&post_ids[]={x}" for x in remaining_ids[start : start + _POSTS_AT_ONCE]
            )
            more = get(session, f"{base}/posts.json?include_raw=true{query}", wanted).json()
            posts += more["post_stream"]["posts"]
        # A post that was flagged and hidden comes without its text.
        if "raw" not in posts[0] and posts[0]["hidden"]:
            raise InputError(
                f"The opening post of {wanted} is hidden.", "Ask its author for the text."
            )
        shown = [post for post in posts if "raw" in post or not post["hidden"]]
        own = [post["raw"] for post in shown if post["username"] == posts[0]["username"]]
        own = [text.replace("](upload://", f"]({sites.forum}/uploads/short-url/") for text in own]
        address = f"{sites.forum}/t/{topic['slug']}/{number[1]}"
        return as_thread(topic["title"], address, topic["created_at"], own)
