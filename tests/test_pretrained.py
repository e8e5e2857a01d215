"""The judges' arithmetic, on tiny random models, so that nothing is downloaded."""

import sys

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from conftest import ROOT
from tokenizers import Tokenizer, models, pre_tokenizers

from redraft.corpus.sentences import Sentences
from redraft.corpus.vocabulary import Vocabulary
from redraft.errors import UserError
from redraft.results import judges

VOCABULARY = Vocabulary(["</s>", "<unk>", "i", "do", "n't", "like", "tea", "."])
SENTENCES = Sentences.of([[2, 3, 4, 5, 6, 7], [6], [2, 5, 1], [6, 7], [6]])
WRITTEN = ["I don't like tea.", "Tea", "I like <unk>", "Tea.", "Tea"]


def saved(model, folder):
    letters = ["<s>", *sorted(set("".join(WRITTEN) + "\n"))]
    tokenizer = Tokenizer(models.WordLevel({c: n for n, c in enumerate(letters)}, "<s>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")
    wrapped.save_pretrained(folder)
    model.eval().save_pretrained(folder)
    return lambda text: torch.tensor([wrapped(text).input_ids])


@torch.no_grad()
def test_fluency_is_the_language_models_own_loss(home):
    sizes = {"vocab_size": 32, "n_embd": 8, "n_layer": 1, "n_head": 1, "initializer_range": 0.5}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes))
    tokens = saved(model, home)
    rows = [tokens(f"<s>{text}\n") for text in WRITTEN]
    expected = [-model(row, labels=row).loss.item() for row in rows]
    expected[2] = np.nan
    found = judges.FluencyJudge(VOCABULARY, str(home))(SENTENCES)
    assert found == pytest.approx(expected, abs=1e-5, nan_ok=True)


@torch.no_grad()
def test_similarity_is_the_cosine_of_mean_states_with_no_padding(home):
    sizes = {"vocab_size": 32, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.BertModel(transformers.BertConfig(**sizes, initializer_range=0.5))
    tokens = saved(model, home)
    means = torch.cat([model(tokens(text)).last_hidden_state.mean(1) for text in WRITTEN])
    judge = judges.SimilarityJudge(VOCABULARY, str(home))
    expected = torch.cosine_similarity(means, means.flip(0)).numpy()
    for _ in range(2):  # the second time from memory
        assert judge(SENTENCES, SENTENCES.take(range(4, -1, -1))) == pytest.approx(
            expected, abs=1e-5
        )


def test_a_judge_that_fails_known_cases_is_refused():
    assert judges.share_right(np.array([2, 1, 0, 5, np.nan]), np.ones(5)) == 2.5 / 4
    judges.require_right(pd.Series({"shuffled": 0.8}))
    with pytest.raises(UserError, match="wrongly: cut, none"):
        judges.require_right(pd.Series({"shuffled": 0.9, "cut": 0.79, "none": np.nan}))


def test_without_the_extra_the_message_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match="the extra `judges`"):
        judges.FluencyJudge(VOCABULARY)


def test_the_committed_figures_say_who_judged_them():
    for stem in ("guu_figure4_judged", "guu_figure5_judged", "guu_figure6"):
        assert set(pd.read_csv(ROOT / "figures" / "judged" / f"{stem}.csv").source) == {
            "model-judged"
        }
