"""Every setting, the four profiles, and `--set KEY=VALUE`. docs/settings.md explains each."""

import dataclasses
import difflib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, get_args, get_origin, get_type_hints

from redraft.baselines.svae import SvaeRecipe
from redraft.corpus.prepare import CorpusConfig
from redraft.errors import UserError
from redraft.insdel.model import Architecture as StackArchitecture
from redraft.insdel.recipe import OURS, PAPER, Recipe
from redraft.neighbors.graph import exact_threshold
from redraft.neighbors.pairs import PairConfig
from redraft.prototype.decoder import Architecture
from redraft.prototype.edit_vectors import Noise
from redraft.training.devices import Precision
from redraft.training.loop import Schedule

GLOVE = "glove.6B.300d"  # as `corpus.vectors`, this name is downloaded
PATH_SETTINGS = ("corpus.vectors", "analogies.microsoft_file", "ratings.folder")


@dataclass(frozen=True)
class NeighborConfig:
    method: Literal["exact", "lsh"] = "exact"
    max_distance: float = 0.5


@dataclass(frozen=True)
class EditorRecipe:
    noise: Noise
    prototypes_per_target: int = 1
    pairs: PairConfig = PairConfig()


@dataclass(frozen=True)
class EvaluationConfig:
    valid_sentences: int = 0  # 0 takes all
    test_sentences: int = 0
    samples: int = 8  # of z for each pair, where kappa > 0
    bootstrap: int = 2000


@dataclass(frozen=True)
class GenerationConfig:
    per_temperature: int = 2000  # sentences from each system
    per_rule: int = 200  # sentences for each rewrite rule, at most


@dataclass(frozen=True)
class WalkConfig:
    steps: int = 4
    temperature: float = 0.8  # of the editor's random walks
    starts: int = 500  # of random walks
    steered_starts: int = 50
    tries: int = 200  # walks from each, to choose among
    short_words: int = 7  # a short sentence has fewer
    common_word: str = "good"
    rare_word: str = "school"


@dataclass(frozen=True)
class AnalogyConfig:
    questions: int = 200  # in each category, at most
    microsoft_file: str = ""  # empty inflects the corpus's own words


@dataclass(frozen=True)
class RatingConfig:
    folder: str = ""  # empty is runs/<run>/ratings
    items: int = 400  # on each sheet, at most


@dataclass(frozen=True)
class InsdelSteps:
    caesar_paper: int = 12_000
    caesar_ours: int = 6_000
    shift_paper: int = 2_000
    shift_ours: int = 1_000
    both: int = 3_000  # the model that also deciphers
    short: int = 1_500  # ablations and the sweep of p_adv


@dataclass(frozen=True)
class InsdelConfig:
    paper: Recipe = PAPER
    ours: Recipe = OURS
    steps: InsdelSteps = InsdelSteps()
    seeds: int = 3
    curve_points: int = 10
    valid_examples: int = 500
    test_examples: int = 1000


_REVISER = dataclasses.replace(
    OURS.model, width=128, feed_forward=256, embedding_scale=0.5, deleter_reads_inserter=False
)
_FOR_LIKELIHOOD = PairConfig(identity_share=0.25, closeness=8.0)


@dataclass(frozen=True)
class Settings:
    """The defaults are the `laptop` profile."""

    seed: int = 0
    seeds: int = 1  # trainings of each model, for the spread of Table 1
    device: str = "auto"
    threads: int = 0  # 0 leaves the choice to PyTorch
    reference_weights: bool = False
    demo_steps: int = 200  # of the live training in notebooks 05, 06, 11 and 12
    training_targets: int = 0  # distinct sentences whose neighbours are found; 0 takes all
    corpus: CorpusConfig = CorpusConfig()
    neighbors: NeighborConfig = NeighborConfig()
    model: Architecture = Architecture()
    warm_start: Schedule = Schedule(18_000, decay_share=0.5)
    nlm: Schedule = Schedule(7_500, learning_rate=3e-3)
    nlm_control: Schedule = Schedule(7_500)
    editor: Schedule = Schedule(3_000, learning_rate=4e-3, validate_every=500)
    svae: Schedule = Schedule(5_000, learning_rate=4e-3, validate_every=250)
    svae_recipe: SvaeRecipe = SvaeRecipe()
    kappa0: EditorRecipe = EditorRecipe(Noise(0.0, 10.0), pairs=_FOR_LIKELIHOOD)
    kappa25: EditorRecipe = EditorRecipe(Noise(25.0, 10.0), pairs=_FOR_LIKELIHOOD)
    kappa100: EditorRecipe = EditorRecipe(Noise(100.0, 1.0), pairs=PairConfig(identity_share=0.05))
    evaluation: EvaluationConfig = EvaluationConfig()
    generation: GenerationConfig = GenerationConfig()
    walks: WalkConfig = WalkConfig()
    analogies: AnalogyConfig = AnalogyConfig()
    ratings: RatingConfig = RatingConfig()
    insdel: InsdelConfig = InsdelConfig()
    reviser: Schedule = Schedule(7_500, 96, "sentences", 5e-3, weight_decay=0.1, validate_every=500)
    reviser_model: StackArchitecture = _REVISER
    refinement: Schedule = Schedule(0, learning_rate=1.5e-3, warmup_steps=50, validate_every=500)
    refinement_prototypes: int = 4  # for each target, in the log-sum
    refinement_p_null: float = 0.5
    precision: Precision = "float32"


_SCHEDULES = "warm_start nlm nlm_control editor svae"
_STACKS = "insdel.paper.model insdel.ours.model reviser_model"


def _each(groups: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{group}.{key}": value for group in groups.split() for key, value in values.items()}


PROFILES: dict[str, dict[str, Any]] = {
    "lesson": {
        "reference_weights": True,
        "evaluation.valid_sentences": 2000,
        "evaluation.test_sentences": 4000,
        **_each("generation", {"per_temperature": 500, "per_rule": 60}),
        **_each("walks", {"starts": 100, "steered_starts": 20, "tries": 100}),
        "analogies.questions": 100,
    },
    "laptop": {},
    "paper": {
        **_each("corpus", {"entities": True, "vectors": GLOVE}),
        **_each("model", {"hidden": 256, "encoder_hidden": 256, "attention": 128, "layers": 3}),
        **_each("model", {"tied": False, "copy_gate": False, "edit_shortcut": False}),
        **_each("model", {"alignment_hints": False, "dropout": 0.0, "softmax_cutoffs": ()}),
        "precision": "auto",
        "training_targets": 1_000_000,
        "warm_start.steps": 0,
        **_each(f"{_SCHEDULES} refinement", {"batch_size": 128, "batch_unit": "sentences"}),
        **_each("editor svae", {"steps": 400_000}),
        # An NLM's steps are cheaper, and it is owed the editor's time.
        **_each("nlm nlm_control", {"steps": 1_000_000}),
        **_each(_SCHEDULES, {"learning_rate": 1e-3, "warmup_steps": 0, "decay_share": 0.0}),
        **_each(_SCHEDULES, {"weight_decay": 0.0, "clip_norm": 0.0, "validate_every": 5000}),
        **_each("kappa0 kappa25 kappa100", {"pairs.identity_share": 0.1, "pairs.closeness": 0.0}),
        **_each("evaluation", {"valid_sentences": 5000, "test_sentences": 20_000}),
        **_each("generation", {"per_temperature": 10_000, "per_rule": 2000}),
        **_each("walks", {"starts": 2000, "steered_starts": 500, "tries": 1000}),
        **_each("walks", {"common_word": "service", "rare_word": "pizza"}),
        "analogies.questions": 2000,
        **_each("insdel.steps", {"caesar_paper": 200_000, "shift_paper": 200_000}),
        **_each("insdel.steps", {"caesar_ours": 20_000, "both": 20_000}),
        **_each("reviser", {"steps": 200_000, "validate_every": 5000}),
        "insdel.paper.learning_rate": 1e-3,
        **_each("insdel", {"curve_points": 40, "valid_examples": 1000}),
    },
    "smoke": {
        "demo_steps": 5,
        **_each("corpus", {"max_documents": 1000, "vocabulary_size": 1000, "word_dim": 16}),
        **_each("model", {"hidden": 24, "encoder_hidden": 8, "attention": 8}),
        "model.softmax_cutoffs": (100,),
        **_each("refinement", {"steps": 4, "batch_size": 500, "warmup_steps": 2}),
        **_each(_SCHEDULES, {"steps": 30, "batch_size": 500}),
        **_each(_SCHEDULES, {"warmup_steps": 2, "validate_every": 10}),
        **_each("evaluation", {"valid_sentences": 300, "test_sentences": 300}),
        **_each("evaluation", {"samples": 2, "bootstrap": 200}),
        **_each("generation", {"per_temperature": 20, "per_rule": 3}),
        **_each("walks", {"steps": 2, "starts": 10, "steered_starts": 3, "tries": 4}),
        "analogies.questions": 20,
        **_each(_STACKS, {"width": 16, "feed_forward": 16, "layers": 1, "deletion_layers": 1}),
        **_each("reviser", {"steps": 10, "batch_size": 16, "warmup_steps": 2, "validate_every": 5}),
        **_each("insdel.steps", dict.fromkeys(dataclasses.asdict(InsdelSteps()), 4)),
        **_each("insdel", {"seeds": 2, "curve_points": 2, "valid_examples": 2, "test_examples": 8}),
    },
}

# Every other number must be above zero.
_MAY_BE_ZERO = {
    *("seed", "threads", "max_documents", "valid_sentences", "test_sentences", "warm_start.steps"),
    *("training_targets", "dropout", "warmup_steps", "decay_share", "weight_decay", "clip_norm"),
    *(
        "temperature",
        "kappa",
        "closeness",
        "identity_share",
        "anneal_share",
        "word_dropout",
        "free_nats",
    ),
    *("deletion_layers", "tree_share", "reverse_share", "p_adv", "refinement.steps"),
}
_BELOW_ONE = {"dropout", "word_dropout", "identity_share", "reverse_share", "refinement_p_null"}
_AT_MOST_ONE = {"tree_share", "p_adv", "anneal_share"}


def load_settings(profile: str, overrides: Iterable[str] = ()) -> Settings:
    """A profile, with `KEY=VALUE` changes."""
    if profile not in PROFILES:
        raise UserError(f"There is no profile {profile!r}. Choose from {', '.join(PROFILES)}.")
    settings = Settings()
    for key, value in PROFILES[profile].items():
        settings = replace_setting(settings, key, value)
    kinds = setting_types()
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if key not in kinds:
            raise UserError(f"There is no setting {key!r}. The nearest is {_nearest(key, kinds)}.")
        if not equals:
            raise UserError(f"--set {key} needs a value: {key}=VALUE.")
        settings = replace_setting(settings, key, _parse(key, text, kinds[key]))
    exact_threshold(settings.neighbors.max_distance)
    if settings.reference_weights and settings.seeds > 1:
        raise UserError("The reference weights have one seed. For more, use --profile laptop.")
    if settings.reference_weights and settings.corpus != CorpusConfig():
        raise UserError("The reference weights fix corpus.*. To change it, use --profile laptop.")
    if settings.model.edit_dim % 2:
        raise UserError("model.edit_dim must be even: half for insertions, half for deletions.")
    for name in _STACKS.split():
        model = attrgetter(name)(settings)
        if model.width % (4 * model.heads):
            raise UserError(f"{name}.width must be a multiple of 4 times its heads.")
    if settings.reviser_model.deleter_reads_inserter or not settings.reviser_model.deletion_layers:
        raise UserError("reviser_model needs deletion layers, which cannot read the inserter.")
    return settings


def setting_types(group: Any = Settings, prefix: str = "") -> dict[str, Any]:
    """The type of every dotted key."""
    kinds: dict[str, Any] = {}
    for name, kind in get_type_hints(group).items():
        if dataclasses.is_dataclass(kind):
            kinds |= setting_types(kind, f"{prefix}{name}.")
        else:
            kinds[prefix + name] = kind
    return kinds


def _nearest(key: str, keys: Iterable[str]) -> str:
    def likeness(candidate: str) -> float:
        spellings = (candidate, candidate.rpartition(".")[2])  # the group is often left out
        return max(difflib.SequenceMatcher(None, key, other).ratio() for other in spellings)

    return max(keys, key=likeness)


def replace_setting(group: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    inner = replace_setting(getattr(group, name), rest, value) if rest else value
    return dataclasses.replace(group, **{name: inner})


def _parse(key: str, text: str, kind: Any) -> Any:
    if kind is str:
        return text
    if kind is bool:
        return _choose(key, text.lower(), ("true", "false")) == "true"
    if get_origin(kind) is Literal:
        return _choose(key, text, get_args(kind))
    if get_origin(kind) is tuple:
        return tuple(sorted({_number(key, part, int) for part in text.split(",") if part}))
    return _number(key, text, kind)


def _choose(key: str, text: str, choices: tuple[str, ...]) -> str:
    if text not in choices:
        raise UserError(f"{key} must be {' or '.join(choices)}, not {text!r}.")
    return text


def _number(key: str, text: str, kind: type) -> Any:
    try:
        value = kind(text)
    except ValueError:
        noun = "a whole number" if kind is int else "a number"
        raise UserError(f"{key} must be {noun}, not {text!r}.") from None
    names = {key, key.rpartition(".")[2]}
    zero_allowed, limit = names & _MAY_BE_ZERO, 1 if names & _BELOW_ONE else math.inf
    if not (0 < value < limit or (zero_allowed and value == 0)):
        lower = "at least 0" if zero_allowed else "above 0"
        upper = "finite" if limit == math.inf else "below 1"
        raise UserError(f"{key} must be {lower} and {upper}, not {text}.")
    if names & _AT_MOST_ONE and value > 1:
        raise UserError(f"{key} must be at most 1, not {text}.")
    return value
