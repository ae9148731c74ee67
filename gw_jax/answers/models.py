"""Each setting's answer model: the stages that hold it, and the tables that it fills."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import AnswerNetwork, OracleNetwork, StudentNetwork
from gw_jax.answers.people import LstmPeopleNetwork, PeopleNetwork
from gw_jax.answers.pieces import Pieces
from gw_jax.answers.predict import Calibration, Predictor
from gw_jax.answers.vectors import WordVectors
from gw_jax.answers.vocabulary import Vocabulary
from gw_jax.core.tables import Tables, draws_from
from gw_jax.core.views import Answerer, AnswerModel
from gw_jax.data.packed import Scenes, Split
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.hosts import table_room
from gw_jax.runtime.rows import Computed
from gw_jax.settings.config import Config
from gw_jax.stages.keys import LINES, Arrays, Form, StageKey, Store, fields_of
from gw_jax.stages.stage import Work

VOCABULARY = StageKey(
    None,
    "vocabulary",
    form=Form[Vocabulary](
        lambda words: LINES.pack(words.known) | {"marked": np.int8(words.ending == "?")},
        lambda arrays: Vocabulary(LINES.unpack(arrays), "?" if arrays["marked"] else ""),
    ),
)
PIECES = StageKey(None, "pieces", form=LINES)
VECTORS = StageKey(
    None,
    "word-vectors",
    form=Form[WordVectors](
        lambda vectors: LINES.pack(vectors.entries) | {"table": vectors.table},
        lambda arrays: WordVectors(LINES.unpack(arrays), arrays["table"]),
    ),
)
TRUE_ORACLE: StageKey[Arrays] = StageKey(None, "oracle", "trueA")
LARGEST = "largest"  # the slot for a stage's examples or tables, of which one set is held


def bank_key(recipe: str) -> StageKey[tuple[str, ...]]:
    return StageKey(recipe, "bank", form=LINES)


def student_key(recipe: str) -> StageKey[Arrays]:
    return StageKey(recipe, "student")


def calibration_key(recipe: str, setting: str) -> StageKey[Calibration]:
    return StageKey(recipe, "calibration", setting, form=fields_of(Calibration))


def member_keys(config: Config, setting: str, recipe: str | None = None) -> list[StageKey[Arrays]]:
    """The networks that a recipe averages into a model. Without a recipe, just the first."""
    count = config.plan(recipe).ensemble if recipe and setting in ("indA", "people") else 1
    return [StageKey(None, "oracle", setting, n) for n in (None, *range(2, count + 1))]


def people_recipe(config: Config) -> str | None:
    """The recipe whose model of people is the run's, if there is one."""
    recipes = config.banked[::-1]
    return next((name for name in recipes if "people" in config.plan(name).settings), None)


def is_calibrated(config: Config, recipe: str, setting: str) -> bool:
    """A user's own questions have no recorded answers, and are trusted without."""
    by_support = config.people.by_support and not config.questions
    return config.plan(recipe).calibrated and (setting != "people" or by_support)


def has_student(config: Config, recipe: str, setting: str) -> bool:
    """A calibrated depA is a network of its own."""
    return config.plan(recipe).calibrated and setting == "depA"


def model_needs(config: Config, recipe: str, setting: str, raw: bool = False) -> list[StageKey]:
    """What `answer_model` reads."""
    student = has_student(config, recipe, setting)
    networks = [student_key(recipe)] if student else member_keys(config, setting, recipe)
    scaled = is_calibrated(config, recipe, setting) and not raw
    calibration = [calibration_key(recipe, setting)] * scaled
    return [*reader_keys(config, setting), bank_key(recipe), *networks, *calibration]


def reader_keys(config: Config, setting: str) -> list[StageKey]:
    """What `reader` reads."""
    if setting != "people" or config.people.encoder == "lstm":
        return [VOCABULARY]
    return [PIECES, VECTORS] if config.people.vectors else [PIECES]


def reader(store: Store, setting: str) -> Vocabulary | Pieces:
    """What turns questions into numbers for that setting's network."""
    keys = reader_keys(store.config, setting)
    return store.read(VOCABULARY) if VOCABULARY in keys else Pieces(*map(store.read, keys))


def answer_network(store: Store, setting: str) -> AnswerNetwork:
    config, known = store.config, len(reader(store, setting))
    if setting != "people":
        return OracleNetwork(known, config.oracle)
    kind = LstmPeopleNetwork if config.people.encoder == "lstm" else PeopleNetwork
    return kind(known, config.people)


def student_network(config: Config, recipe: str) -> StudentNetwork:
    return StudentNetwork(config.plan(recipe).bank.size, config.student.hidden)


def members(store: Store, setting: str, recipe: str | None = None) -> list[Arrays]:
    return [store.read(key) for key in member_keys(store.config, setting, recipe)]


def predictor(
    store: Store, setting: str, questions: Sequence[str], recipe: str | None = None
) -> Predictor:
    network, known = answer_network(store, setting), reader(store, setting)
    # A stored bank may have odd endings, and its questioners were trained on just those.
    encoded = known.encode_as_written(questions), known.vectors(questions)
    return Predictor.of(network, members(store, setting, recipe), *encoded)


def answer_model(
    store: Store, recipe: str, setting: str, objects: Objects, raw: bool = False
) -> AnswerModel | Computed:
    """p(a | c, q) in that setting; `raw` leaves out the fitted scale and floor."""
    config, bank = store.config, store.read(bank_key(recipe))
    if has_student(config, recipe, setting):
        weights = [store.read(student_key(recipe))]
        model = Predictor(student_network(config, recipe), weights, [None], len(bank))
    else:
        model = predictor(store, setting, bank, recipe)
    scaled = is_calibrated(config, recipe, setting) and not raw
    calibration = store.read(calibration_key(recipe, setting)) if scaled else None
    return model.model(objects, calibration, table_room())


def true_answers(store: Store, recipe: str, objects: Objects) -> Answerer | Computed:
    oracle = predictor(store, "trueA", store.read(bank_key(recipe)))
    if store.config.answers == "sampled":
        return draws_from(oracle.model(objects, room=table_room()))
    return oracle.answers(objects, table_room())


def held_objects(work: Work, scenes: Scenes) -> Objects:
    return work.hold(scenes, lambda: replicate(Objects.of(scenes)))


def held_true_answers(work: Work, recipe: str, scenes: Scenes) -> Answerer | Computed:
    make = partial(true_answers, work, recipe, held_objects(work, scenes))
    return work.hold("true answers", make, (recipe, scenes))


def held_tables(work: Work, recipe: str, setting: str, split: Split, by_oracle: bool) -> Tables:
    """Those scenes' tables, answered by the true oracle or else by draws from the model."""

    def make() -> Tables:
        scenes = split.games.scenes
        model = answer_model(work, recipe, setting, held_objects(work, scenes))
        answerer = held_true_answers(work, recipe, scenes) if by_oracle else draws_from(model)
        features = work.hold(split, lambda: replicate(split.features))
        return Tables.assemble(model, scenes.counts, answerer, features)

    return work.hold(LARGEST, make, (recipe, setting, split, by_oracle))
