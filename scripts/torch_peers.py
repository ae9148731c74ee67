"""The benchmark's work in PyTorch, written to be fast. `compare_peers.py` runs it.

Each builder takes a gw_jax workload, and a `Mode`, which says how PyTorch runs it.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gw_jax.answers.batches import SPARE, plan_epoch, width_ladder
from gw_jax.answers.fitting import Examples
from gw_jax.answers.networks import OracleNetwork
from gw_jax.bench.workload import PLAY_ROUNDS, TRAIN_ROUNDS, Workload
from gw_jax.core.seating import by_group_and_scene, plan_seating, seat
from gw_jax.core.sizes import padded_sizes

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Mode(NamedTuple):
    compiled: bool = False
    graphed: bool = False

    def compile(self, function: Callable) -> Callable:
        return torch.compile(function, dynamic=False) if self.compiled else function

    def capture(self, work: Callable[[], Any]) -> Callable[[], Any]:
        return Graph(work) if self.graphed else work


class Graph:
    """All the kernels of some work as one CUDA graph, which costs one launch and no Python."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.work, self.graph = work, torch.cuda.CUDAGraph()  # the work keeps its tensors alive
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()  # to compile it, and to make the optimiser's state
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.result = work()

    def __call__(self) -> Any:
        self.graph.replay()
        return self.result


def tensor(array: Any) -> Tensor:
    values = torch.tensor(np.asarray(array), device=DEVICE)
    return values if values.is_floating_point() else values.long()


class Tables:
    """Flat rows of three probabilities and their entropy, as one product needs them."""

    def __init__(self, work: Workload) -> None:
        probs = tensor(work.probs)
        self.rows = torch.cat([probs, torch.special.entr(probs).sum(1, keepdim=True)], 1)
        self.answers = probs.max(1).indices
        self.counts, self.size = tensor(work.counts), int(work.counts.max())
        self.first = self.counts.cumsum(0) - self.counts

    def slots(self, scenes: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """The padded rows of those scenes, and which of them are real."""
        slots, counts = torch.arange(size, device=DEVICE), self.counts[scenes, None]
        return self.first[scenes, None] + slots.minimum(counts - 1), slots < counts

    def gather(self, rows: Tensor) -> Tensor:
        return self.rows.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def gain(belief: Tensor, table: Tensor) -> Tensor:
    """Eq. 1 for beliefs [scenes, targets, objects] and tables [scenes, objects, 4, questions]."""
    mixed = torch.bmm(belief, table.flatten(2)).unflatten(2, (4, -1))
    marginal = mixed[:, :, :3]
    return -(marginal * marginal.log()).sum(2) - mixed[:, :, 3]


def fused_gain(belief: Tensor, table: Tensor) -> Tensor:
    """`gain`, term by term, which the compiler can make one pass of."""
    terms = (belief[:, :, n, None, None] * table[:, None, n] for n in range(table.shape[1]))
    *marginal, noise = reduce(torch.add, terms).unbind(2)
    return -reduce(torch.add, (each * each.log() for each in marginal), noise)


def ige_round(
    gain: Callable, belief: Tensor, table: Tensor, truth: Tensor, game: Tensor
) -> tuple[Tensor, Tensor]:
    question = gain(belief[:, None], table)[:, 0].max(1).indices
    belief = belief * table[game, :, truth[game, question], question]
    return belief / belief.sum(1, keepdim=True), question


def shared_round(
    belief: Tensor, table: Tensor, truth: Tensor, scene: Tensor
) -> tuple[Tensor, Tensor]:
    """For beliefs [scenes, targets, objects] and true answers [scenes, targets, questions]."""
    question = gain(belief, table).max(2).indices
    belief = belief * table[scene, :, truth.gather(2, question[..., None])[..., 0], question]
    return belief / belief.sum(2, keepdim=True), question


def tpe_round(belief: Tensor, heard: Tensor, own: Tensor, game: Tensor) -> tuple[Tensor, Tensor]:
    question = (own / torch.bmm(belief[:, None], heard)[:, 0]).max(1).indices
    belief = belief * heard[game, :, question]
    return belief / belief.sum(1, keepdim=True), question


def expert(
    task: str, work: Workload, mode: Mode, chunk: int, most: int, fused: bool = False
) -> Callable[[], np.ndarray]:
    """Plays the games, up to `most` on one copy of a scene, and returns each one's questions."""
    tables = Tables(work)
    lone_round = partial(ige_round, fused_gain if fused else gain)
    one_round = tpe_round if task == "tpe" else lone_round if most == 1 else shared_round
    one_round = mode.compile(one_round)

    def play(belief: Tensor, *rest: Tensor) -> Tensor:
        questions = []
        for _ in range(PLAY_ROUNDS):
            belief, question = one_round(belief, *rest)
            questions.append(question)
        return torch.stack(questions, -1)

    scenes, targets = map(tensor, work.hidden)
    seating = plan_seating(work.tables, work.counts, work.hidden[0], PLAY_ROUNDS, most, blind=False)
    order = by_group_and_scene(seating, work.counts, work.hidden[0])
    together = np.asarray(seat(seating, *map(jnp.asarray, (work.hidden[0], order)))[0])
    sizes = padded_sizes(work.counts[work.hidden[0][together[:, 0]]], work.games * PLAY_ROUNDS)
    chunks = [
        (size, games)
        for size in np.unique(sizes).tolist()
        for games in tensor(together[sizes == size]).split(chunk)
    ]

    @mode.capture
    @torch.inference_mode()
    def run() -> Tensor:
        asked = torch.empty((work.games, PLAY_ROUNDS), dtype=torch.long, device=DEVICE)
        for size, games in chunks:
            rows, present = tables.slots(scenes[games[:, 0]], size)
            belief = present / present.sum(1, keepdim=True)
            scene = torch.arange(len(games), device=DEVICE)
            table, truth = tables.gather(rows), tables.answers[rows[:, :1] + targets[games]]
            if task == "tpe":  # only the answers that will be given matter
                games = games[:, 0]
                heard = table.gather(2, truth[:, None].expand(-1, size, 1, -1))[:, :, 0]
                asked[games] = play(belief, heard, heard[scene, targets[games]], scene)
            elif most == 1:
                asked[games[:, 0]] = play(belief, table, truth[:, 0], scene)
            else:
                belief = belief[:, None].repeat(1, games.shape[1], 1)
                asked[games] = play(belief, table, truth, scene[:, None])
        return asked.int()

    return lambda: run().cpu().numpy()


def linear(weights: dict[str, Any]) -> nn.Linear:
    layer = nn.Linear(*weights["kernel"].shape, bias="bias" in weights, device=DEVICE)
    layer.weight.data = tensor(weights["kernel"]).T.contiguous()
    if "bias" in weights:
        layer.bias.data = tensor(weights["bias"])
    return layer


def draw(log_probs: Tensor) -> Tensor:
    """By the inverse CDF, which is faster than `torch.multinomial`."""
    total = log_probs.detach().exp().cumsum(-1)
    uniform = torch.rand_like(total[..., :1]) * total[..., -1:]
    return torch.searchsorted(total, uniform)[..., 0].clamp(max=total.shape[-1] - 1)


class Policy(nn.Module):
    """gw_jax's blind policy, with its weights. A scene's games share their first round."""

    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__()
        names = "image", "history", "recurrent", "head"
        self.image, self.history, self.recurrent, self.head = (linear(params[n]) for n in names)
        self.layers = nn.ModuleList(linear(params[f"layers_{i}"]) for i in range(3))
        self.turns = nn.Parameter(tensor(params["turns"]))

    def forward(
        self, features: Tensor, truth: Tensor, script: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Log-probabilities and questions, for true answers [scenes, targets, questions]."""
        image = self.image(F.normalize(features))[:, None]
        hidden = cell = None
        policies, questions = [], []
        for turn in range(TRAIN_ROUNDS):
            x = (image if hidden is None else image + self.history(hidden)).relu()
            for layer in self.layers:
                x = layer(x).relu()
            policies.append(self.head(x).float().log_softmax(2).expand(truth.shape))
            questions.append(draw(policies[-1]) if script is None else script[:, :, turn])
            if turn < TRAIN_ROUNDS - 1:
                answer = truth.gather(2, questions[-1][..., None])[..., 0]
                gates = F.embedding(3 * questions[-1] + answer, self.turns)
                gates = gates if hidden is None else gates + self.recurrent(hidden)
                write, forget, content, read = gates.chunk(4, 2)
                new = write.sigmoid() * content.tanh()
                cell = new if cell is None else new + (forget + 1).sigmoid() * cell
                hidden = read.sigmoid() * cell.tanh()
        return torch.stack(policies, 2), torch.stack(questions, 2)


def descend(optimiser: torch.optim.Optimizer, losses: Iterable[Tensor]) -> None:
    """One update on the sum of the losses, of which only one need be held at a time."""
    optimiser.zero_grad()
    for loss in losses:
        loss.backward()
    nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], 5.0, foreach=True)
    optimiser.step()


def training(task: str, work: Workload, params: Any, mode: Mode, chunk: int) -> Callable[[], None]:
    """The updates of the benchmark's `reinforce` or `dagger` task, `chunk` scenes at a time."""
    tables, features, policy = Tables(work), tensor(work.features), Policy(params)
    optimiser = torch.optim.Adam(policy.parameters(), 1e-3, fused=True, capturable=mode.graphed)
    batch, per_scene, steps = work.batch

    def parts(scenes: int) -> list[int]:
        return [min(chunk, scenes - start) for start in range(0, scenes, chunk)]

    def play(scenes: Tensor, *rest: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(DEVICE, torch.bfloat16, work.dtype == "bfloat16"):
            return policy(features[scenes], *rest)

    def true_answers(scenes: Tensor, targets: Tensor) -> Tensor:
        return tables.answers[tables.first[scenes, None] + targets]

    def deal(count: int) -> tuple[Tensor, Tensor, Tensor]:
        scenes = torch.randint(len(features), (count,), device=DEVICE)
        targets = (torch.rand(count, per_scene, device=DEVICE) * tables.counts[scenes, None]).long()
        return scenes, targets, true_answers(scenes, targets)

    @mode.compile
    def reinforce(count: int) -> Tensor:
        scenes, targets, truth = deal(count)
        policies, questions = play(scenes, truth)
        rows, present = tables.slots(scenes, tables.size)
        heard = tables.rows[
            rows[:, None, None], truth.gather(2, questions)[..., None], questions[..., None]
        ]
        won = ((heard.log().sum(2) + present[:, None].log()).argmax(2) == targets).float()
        advantage = won - (won.sum(1, keepdim=True) - won) / max(per_scene - 1, 1)
        log_probs = policies.gather(3, questions[..., None]).sum((2, 3))
        loss = -(advantage * log_probs).mean() + 0.01 * (policies.exp() * policies).sum(3).mean()
        return loss * (count / batch)

    @torch.no_grad()
    @mode.compile
    def collect(count: int) -> tuple[Tensor, ...]:
        """Each round needs the learner's move as well as the expert's label."""
        scenes, targets, truth = deal(count)
        questions = play(scenes, truth)[1]
        rows, present = tables.slots(scenes, tables.size)
        table, answers = tables.gather(rows), truth.gather(2, questions)
        belief, labels = present[:, None].float().expand(-1, per_scene, -1), []
        scene = torch.arange(count, device=DEVICE)[:, None]
        for turn in range(TRAIN_ROUNDS - 1):
            belief = belief / belief.sum(2, keepdim=True)
            labels.append(gain(belief, table).max(2).indices)
            belief = belief * table[scene, :, answers[..., turn], questions[..., turn]]
        marginal = torch.bmm(belief, table.flatten(2)).unflatten(2, (4, -1))
        after = (table[scene, targets] / marginal).gather(2, truth[:, :, None])[:, :, 0]
        return scenes, targets, questions, torch.stack([*labels, after.max(2).indices], 2)

    def collect_all() -> list[Tensor]:
        return [torch.cat(each) for each in zip(*map(collect, parts(batch * steps)), strict=True)]

    def refill() -> None:
        for old, new in zip(buffer, collect_all(), strict=True):
            old.copy_(new)

    @mode.compile
    def imitate(count: int) -> Tensor:
        slots = torch.randint(batch * steps, (count,), device=DEVICE)
        scenes, targets, questions, labels = (each[slots] for each in buffer)
        policies = play(scenes, true_answers(scenes, targets), questions)[0]
        return -policies.gather(3, labels[..., None]).mean() * (count / batch)

    loss, buffer = (reinforce, []) if task == "reinforce" else (imitate, collect_all())
    begin = [mode.capture(refill)] if buffer else []
    update = mode.capture(lambda: descend(optimiser, map(loss, parts(batch))))

    def run() -> None:
        for each in begin + [update] * steps:
            each()

    return run


class Oracle(nn.Module):
    """gw_jax's oracle, with its weights, on PyTorch's fused LSTM."""

    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__()
        encoder = params["encoder"]
        self.words = nn.Parameter(tensor(encoder["Embed_0"]["embedding"]))
        self.kinds = nn.Parameter(tensor(params["category"]["embedding"]))
        names = "from_question", "from_object", "head"
        self.from_question, self.from_object, self.head = (linear(params[n]) for n in names)
        size, width = self.words.shape[1], self.from_question.in_features
        self.lstm = nn.LSTM(size, width, batch_first=True, device=DEVICE)
        kernel, forget = (
            tensor(encoder["kernel"]).T,
            tensor(np.repeat(np.float32([0, 1, 0, 0]), width)),
        )
        weights = kernel[:, :size], kernel[:, size:], tensor(encoder["bias"]), forget
        self.lstm.load_state_dict(dict(zip(self.lstm.state_dict(), weights, strict=True)))
        self.lstm.bias_hh_l0.requires_grad_(False)

    def question(self, tokens: Tensor) -> Tensor:
        states = self.lstm(F.embedding(tokens, self.words))[0]
        last = ((tokens != 0).sum(1) - 1).clamp(min=0)
        return self.from_question(states[torch.arange(len(tokens), device=DEVICE), last])

    def item(self, categories: Tensor, spatial: Tensor) -> Tensor:
        return self.from_object(torch.cat([F.embedding(categories, self.kinds), spatial], -1))

    def forward(self, questions: Tensor, categories: Tensor, spatial: Tensor) -> Tensor:
        return self.head((questions + self.item(categories, spatial)).relu())


def table(params: Any, tokens: Any, objects: Any, mode: Mode, chunk: int) -> Callable[[], Tensor]:
    """Builds probabilities and entropies, as [objects, 4, questions]."""
    oracle, tokens = Oracle(params), tensor(tokens)
    categories, spatial = tensor(objects.categories), tensor(objects.spatial)

    @mode.compile
    def rows(questions: Tensor, items: Tensor) -> Tensor:
        hidden = (items[:, None] + questions).relu_()
        probs = oracle.head(hidden).transpose(1, 2).softmax(1)
        return torch.cat([probs, -(probs * probs.log()).sum(1, keepdim=True)], 1)

    @mode.capture
    @torch.inference_mode()
    def run() -> Tensor:
        questions, items = oracle.question(tokens), oracle.item(categories, spatial)
        result = torch.empty((len(items), 4, len(tokens)), device=DEVICE)
        for out, part in zip(result.split(chunk), items.split(chunk), strict=True):
            out.copy_(rows(questions, part))
        return result

    return run


def train_oracle(
    params: Any,
    settings: Any,
    train: Examples,
    valid: Examples,
    mode: Mode,
    report: Callable[[float], None],
) -> None:
    """gw_jax's batches and schedule. `report` gets each epoch's validation loss."""
    oracle = Oracle(params)
    weights = [weight for weight in oracle.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(weights, settings.learning_rate, fused=True)
    steps = settings.epochs * math.ceil(len(train.answers) / settings.batch)
    floor = settings.final_rate * settings.learning_rate
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps, floor)
    (tokens, questions, *objects, answers), held_out = (
        [tensor(x) for x in (e.tokens, e.questions, *e.objects[:2], e.answers)]
        for e in (train, valid)
    )
    ladder = width_ladder(OracleNetwork.widths, tokens.shape[1])

    @mode.compile  # not the LSTM, which is one fused call already
    def loss(rows: Tensor, encoded: Tensor) -> Tensor:
        logits = oracle(encoded[:, None], *(column[rows] for column in objects)).flatten(0, 1)
        given = answers[rows].where(rows != SPARE, SPARE).flatten()
        return F.cross_entropy(logits, given, ignore_index=SPARE, reduction="sum") / len(rows)

    @torch.no_grad()
    def valid_loss(tokens: Tensor, questions: Tensor, *rest: Tensor) -> float:
        chunk = len(questions) if DEVICE == "cuda" else 1024
        trimmed = (part[:, : max(1, int(part.any(0).sum()))] for part in tokens.split(chunk))
        encoded = torch.cat([oracle.question(part) for part in trimmed])
        parts = zip(*(column.split(chunk) for column in (questions, *rest[:2])), strict=True)
        logits = torch.cat([oracle(encoded[asked], *item) for asked, *item in parts])
        return float(F.cross_entropy(logits, rest[2]))

    for epoch in range(settings.epochs):
        plan = plan_epoch(*train[:2], settings.batch, ladder, np.random.default_rng([0, epoch]))
        for rows, width in zip(tensor(plan.batches), plan.widths.tolist(), strict=True):
            encoded = oracle.question(tokens[questions[rows[:, 0]], : ladder[width]])
            descend(optimiser, [loss(rows, encoded) / float(plan.filled)])
            schedule.step()
        report(valid_loss(*held_out))
