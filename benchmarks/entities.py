"""Tokenising with entities, beside spaCy's whole pipeline in one process.

Usage: python benchmarks/entities.py CORPUS

CORPUS is any file that `redraft prepare` reads, with at least 10,000 documents.
"""

import sys
import time
from itertools import islice
from pathlib import Path

import spacy

from redraft.corpus import text
from redraft.corpus.read import read_documents

documents = list(map(text.normalize, islice(read_documents(Path(sys.argv[1])), 10_000)))
words = [len(document.split()) for document in documents]

start = time.perf_counter()
sentences = sum(map(len, text.split_with_entities(documents)))
ours = sum(words) / (time.perf_counter() - start)

whole, start = spacy.load(text.ENTITY_MODEL), time.perf_counter()
list(whole.pipe(documents[::20], batch_size=text.DOCUMENTS_PER_BATCH))
peer = sum(words[::20]) / (time.perf_counter() - start)
print(
    f"{ours:,.0f} words/s, or {ours * sentences / sum(words):,.0f} sentences/s, start-up included"
)
print(f"the whole pipeline: {peer:,.0f} words/s, so {ours / peer:.1f} times as many")
