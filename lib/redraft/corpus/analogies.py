"""Sentence analogies, mined from a corpus."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from redraft.corpus.vocabulary import UNKNOWN, Vocabulary

# Short on purpose: the usual lists hold "is", "was", "he" and "she", which we ask about.
STOP_WORDS = "a an the some that so very really just too to of than".split()
TOP = 10  # answers that a system may give

Sentence = tuple[int, ...]
WordPair = tuple[int, int]


class SentencePair(NamedTuple):
    before: Sentence
    after: Sentence
    words: WordPair  # the one deleted, and the one inserted


def with_swap(sentence: Sentence, old: int, new: int) -> Sentence:
    return tuple(new if word == old else word for word in sentence)


def mine(
    sentences: Iterable[Sentence], word_pairs: Sequence[WordPair], vocabulary: Vocabulary
) -> list[SentencePair]:
    """Sentences that differ by a word pair, leaving aside order and stop words.

    The two must share a word that is no stop word. Where a sentence has several partners under
    one word pair, it gets the one that differs least.
    """
    from rapidfuzz.distance import Levenshtein

    stop_words = set(vocabulary.encode(STOP_WORDS))
    is_word = [any(map(str.isalnum, token)) for token in vocabulary.words]
    wanted = set(chain.from_iterable(word_pairs))
    by_context: dict[int, dict[Sentence, list[Sentence]]] = {w: defaultdict(list) for w in wanted}
    for sentence in sentences:
        if UNKNOWN not in sentence:
            content = sorted(w for w in sentence if w not in stop_words)
            for word in wanted.intersection(content):
                place = content.index(word)
                context = (*content[:place], *content[place + 1 :])
                if word not in context and any(is_word[w] for w in context):
                    by_context[word][context].append(sentence)

    found = []
    for old, new in word_pairs:
        for context in sorted(by_context[old].keys() & by_context[new].keys()):
            for before in by_context[old][context]:
                swapped = with_swap(before, old, new)
                after = min(
                    by_context[new][context], key=lambda s: Levenshtein.distance(swapped, s)
                )
                found.append(SentencePair(before, after, (old, new)))
    return found


class Question(NamedTuple):
    """Turn `asked.before` into `asked.after`, given one example of the edit."""

    asked: SentencePair
    same_pair: SentencePair  # an example that swaps the same two words
    cross_pair: SentencePair | None  # one that swaps two others of the category


def questions(
    pairs: Sequence[SentencePair], to_ask: Iterable[SentencePair], limit: int
) -> list[Question]:
    """A question for each pair to ask that has an example. Word pairs take turns, to `limit`."""
    rng = np.random.RandomState(0)
    by_words: dict[WordPair, list[SentencePair]] = defaultdict(list)
    for pair in pairs:
        by_words[pair.words].append(pair)
    queues: dict[WordPair, list[SentencePair]] = defaultdict(list)
    for pair in shuffled(list(to_ask), rng):
        queues[pair.words].append(pair)

    found: list[Question] = []
    for asked in filter(None, chain.from_iterable(zip_longest(*queues.values()))):
        # An example with the same answer would give it away.
        same = [pair for pair in by_words[asked.words] if pair.after != asked.after]
        others = [words for words in by_words if not set(words) & set(asked.words)]
        if same:
            cross = shuffled(by_words[shuffled(others, rng)[0]], rng)[0] if others else None
            found.append(Question(asked, shuffled(same, rng)[0], cross))
        if len(found) == limit:
            break
    return found


def shuffled(items: list, rng: np.random.RandomState) -> list:
    return [items[place] for place in rng.permutation(len(items))]
