"""Fuzz test: every mutation of a valid file is either read or rejected with a one-line `InputError`."""

import gzip
import json
import random
from compression import zstd

import polars as pl
import pytest
from fuzz_support import ROUND_COUNT, mutate_bytes, mutate_json

from symptrace.api.convert import convert
from symptrace.exceptions import InputError
from symptrace.io.table_writers import write_table
from symptrace.readers.labels import read_labels

TIME = "2024-02-21T09:30:00Z"
POST = {"subject": "a", "time": TIME, "title": "T", "text": "é", "label": 1, "post_id": "1"}
WRITING = {"user_id": "a", "target": True, "title": "T", "body": "b", "created_utc": TIME, "comment_id": "c"}
TWEET = {"id_str": "1", "created_at": TIME, "full_text": "a…", "edit_info": {"initial": {"editTweetIds": ["1"]}}}
NOTE = {"noteTweetId": "2", "createdAt": TIME, "core": {"text": "ab"}}
STATUS = {"id": "a/1", "published": TIME, "content": "<p>a&amp;</p>", "summary": "s"}
DOCUMENTS = {
    "t.json": [POST, {"user": {"id": 2}, "posts": [POST]}],
    "columns.json": {"columns": ["subject", "text"], "data": [["a", "b"]]},
    "a.json": [{"submission": WRITING, "comments": [WRITING]}, {"targetSubject": "a", "number": 1, **WRITING}],
    "outbox.json": {"orderedItems": [{"type": "Create", "to": ["as:Public"], "cc": [], "object": STATUS}]},
    "tweets.js": [{"tweet": TWEET}, {"noteTweet": NOTE}],
    "dump.json": [{"id": "1", "author": "a", "subreddit": "s", "created_utc": 17, "body": "b", "_meta": {}}],
}
CSV = 'subject,date,time,text,label\na,21/02/2024,9:30 pm,"b,\n""c""",1\nb,March 3 2024,,é,0\n'
FILES = {name: json.dumps(document) for name, document in DOCUMENTS.items()} | {
    "t.csv": CSV,
    "wide.txt": CSV.replace(",", "\t").encode("utf-16"),
    "t.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "t.jsonl": f"{json.dumps(POST)}\n" * 2,
    "RC.zst": zstd.compress(f"{json.dumps(DOCUMENTS['dump.json'][0])}\n".encode() * 2),
    "comments.csv": f"id,permalink,date,subreddit,body\n1,p,{TIME},s,b\n",
    "a_1.xml": "<INDIVIDUAL><ID>a</ID><WRITING><TITLE>&amp;</TITLE><DATE>2015-03-09 21:14:05</DATE><INFO></INFO>"
    "<TEXT>it #8217;s</TEXT></WRITING></INDIVIDUAL>",
    "s.trec": "<DOC><DOCNO>a_1_2</DOCNO><PRE></PRE><TEXT>b #39;</TEXT></DOC>\n" * 2,
    "truth.txt": "a 1\nb 0\n",
    "t.zip": {"t.csv": CSV, "truth.txt": "a 1"},
    "t.tar.gz": {"t.csv": CSV},
    "t.xlsx": None,
    "t.parquet": None,
}


def read_file(path):
    if path.name == "truth.txt":
        return read_labels(path)
    return convert(path, authors="a" if path.stem in ("RC", "dump") else None)


@pytest.mark.parametrize("name", FILES)
def test_mutated_file_is_read_or_rejected_in_one_line(write_source, name):
    path = write_source(name, FILES[name] or "")
    if FILES[name] is None:
        write_table(pl.DataFrame([POST]), path)
    original_bytes = path.read_bytes()
    rng = random.Random(name)
    assert read_file(path).height
    for round_index in range(ROUND_COUNT):
        if name in DOCUMENTS and round_index % 2:
            path.write_text(json.dumps(mutate_json(DOCUMENTS[name], rng)))
        else:
            path.write_bytes(mutate_bytes(original_bytes, rng))
        try:
            assert read_file(path)["subject"].null_count() == 0
        except InputError as error:
            assert name in str(error)
            assert "\n" not in str(error)
