"""NLM+KN5 as a model of its own, which gives the probability of every word at each step."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from redraft.axes import Float, Int
from redraft.baselines import kneser_ney
from redraft.baselines.mixture import tune_weight
from redraft.baselines.nlm import NLM, token_log_probs
from redraft.corpus.sentences import Sentences
from redraft.corpus.vocabulary import END


def spelled(sentences: Iterable[Iterable[int]]) -> Iterator[list[str]]:
    """Words go as their numbers, so that our <unk> is an ordinary word to KN5."""
    return (list(map(str, sentence)) for sentence in sentences)


class Interpolated(nn.Module):
    """It is frozen. `weight` is the NLM's share of each token's probability."""

    weight: Tensor

    def __init__(self, nlm: NLM, train: Iterable[Iterable[int]]) -> None:
        super().__init__()
        self.nlm = nlm.eval().requires_grad_(False)
        self.kn5 = kneser_ney.estimate(spelled(train), 5)
        self.register_buffer("weight", torch.tensor(0.5))
        names = ["</s>" if n == END else str(n) for n in range(len(nlm.decoder.embedding))]
        self._columns = [self.kn5.index.get(name, self.kn5.index["<unk>"]) for name in names]

    def tune(self, valid: Sentences) -> None:
        by_nlm, by_kn5 = token_log_probs(self.nlm, valid), self.kn5.token_log_probs(spelled(valid))
        self.weight.fill_(tune_weight(by_nlm, by_kn5))

    def parts(self, target: Int[Tensor, "batch time"]) -> list[Float[Tensor, "batch time word"]]:
        """The NLM's probabilities and KN5's, before each token."""
        decoder = self.nlm.decoder
        neural = decoder.next_word(decoder.states(target).flatten(0, 1)).exp_()
        counted = self.kn5.next_words(spelled(target[:, :-1].tolist()))
        counted = np.take(counted, self._columns, axis=1)
        counted /= counted.sum(1, keepdims=True)  # KN5 keeps a little for words outside ours
        return [p.view(*target.shape, -1) for p in (neural, torch.from_numpy(counted).to(neural))]

    def forward(self, target: Int[Tensor, "batch time"]) -> Float[Tensor, "batch time word"]:
        neural, counted = self.parts(target)
        return counted.lerp_(neural, self.weight)
