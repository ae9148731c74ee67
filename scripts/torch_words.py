"""Strub's REINFORCE step in PyTorch, written to be fast. `compare_peers.py` runs it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_peers import DEVICE, Mode, Oracle, descend, draw, linear, tensor

from gw_jax.agents.words.games import WordOracle, WordScenes
from gw_jax.agents.words.rewarded import Team
from gw_jax.answers.vocabulary import UNKNOWN
from gw_jax.settings.words import Rewarded


def fused_lstm(params: dict[str, Any], name: str, *more_inputs: Any) -> nn.LSTM:
    inputs = torch.cat([tensor(x) for x in (params[f"{name}_from_word"], *more_inputs)]).T
    recurrent, width = tensor(params[f"{name}_from_state"]).T, len(inputs) // 4
    forget = (torch.arange(4 * width, device=DEVICE) // width == 1).float()
    lstm = nn.LSTM(inputs.shape[1], width, batch_first=True, device=DEVICE)
    weights = inputs, recurrent, tensor(params[f"{name}_bias"]), forget
    lstm.load_state_dict(dict(zip(lstm.state_dict(), weights, strict=True)))
    lstm.bias_hh_l0.requires_grad_(False)
    return lstm


class Strub(nn.Module):
    """gw_jax's generator and its baseline, with their weights."""

    def __init__(self, team: Team) -> None:
        super().__init__()
        params = team.writer.params
        self.embed = nn.Parameter(tensor(params["embed"]["embedding"]))
        self.lstm = fused_lstm(params, "decoder", params["from_image"]["kernel"])
        self.image, self.head = linear(params["image"]), linear(params["head"])
        self.head.bias.data[UNKNOWN] = -60
        first, second = (linear(team.critic[name]) for name in ("hidden", "value"))
        self.critic = nn.Sequential(first, nn.ReLU(), second, nn.ReLU())
        self.words, self.start = self.head.out_features, len(self.embed) - 1

    def step(self, gates: Tensor, cell: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        gates = torch.addmm(gates, hidden, self.lstm.weight_hh_l0.T)
        write, forget, content, read = gates.chunk(4, 1)
        cell = forget.sigmoid() * cell + write.sigmoid() * content.tanh()
        return cell, read.sigmoid() * cell.tanh()

    def word(self, table: Tensor, bias: Tensor, cell: Tensor, hidden: Tensor) -> tuple[Tensor, ...]:
        log_probs = self.head(hidden).float().log_softmax(1)
        word = draw(log_probs)
        after = self.step(F.embedding(word, table) + bias, cell, hidden)
        return word, log_probs.gather(1, word[:, None])[:, 0], *after

    def recite(self, image: Tensor, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        """By the fused LSTM: the game, log-probability and state of each word, and no padding's."""
        before = F.pad(tokens[:, :-1], (1, 0), value=self.start)
        inputs = F.embedding(before, self.embed), image[:, None].expand(-1, before.shape[1], -1)
        real = torch.arange(tokens.shape[1], device=DEVICE) < lengths[:, None]
        places = (real & (tokens < self.words)).nonzero(as_tuple=True)
        states = self.lstm(torch.cat(inputs, 2))[0][places]
        log_probs = -F.cross_entropy(self.head(states), tokens[places], reduction="none")
        return places[0], log_probs, states


class Guesser(nn.Module):
    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__()
        self.embed, self.kinds = (tensor(params[n]["embedding"]) for n in ("embed", "category"))
        self.lstm = fused_lstm(params, "encoder")
        first, second = map(linear, params["objects"].values())
        self.objects = nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

    def forward(self, tokens: Tensor, lengths: Tensor, kinds: Tensor, spatial: Tensor) -> Tensor:
        states = self.lstm(F.embedding(tokens, self.embed))[0]
        heard = states[torch.arange(len(tokens), device=DEVICE), lengths - 1]
        objects = self.objects(torch.cat([F.embedding(kinds, self.kinds), spatial], 2))
        return torch.bmm(objects, heard[:, :, None])[..., 0] * (lengths > 0)[:, None]


def joined(questions: Tensor, answers: Tensor, words: int) -> tuple[Tensor, Tensor, Tensor]:
    """Dialogues without their padding; their lengths without any last END, and with it."""
    asked = questions[..., :1] != 0
    real = F.pad(questions[..., :-1] != 0, (1, 1), value=True) & asked
    tokens = torch.cat([questions, words + answers[..., None]], 2).where(real, 0).flatten(1)
    order = real.flatten(1).sort(dim=1, descending=True, stable=True).indices
    lengths = real.sum((1, 2))
    return tokens.gather(1, order), lengths, lengths + ~asked[:, -1, 0]


class Games:
    """The scenes, and the networks that play in them."""

    def __init__(self, team: Team, scenes: WordScenes, oracle: WordOracle) -> None:
        self.writer, self.guesser = Strub(team), Guesser(team.guesser.params)
        self.oracle, self.spelling = Oracle(oracle.params), tensor(oracle.tokens)
        self.first, self.counts, self.features = map(tensor, scenes[:3])
        self.kinds, self.spatial = map(tensor, scenes.objects[:2])
        self.ending, self.size = int(oracle.ending), int(self.counts.max())

    @torch.no_grad()
    def answer(self, questions: Tensor, rows: Tensor) -> Tensor:
        tokens = F.pad(self.spelling[questions], (0, 1))
        tokens.scatter_(1, (questions != 0).sum(1, keepdim=True), self.ending)
        encoded = self.oracle.question(tokens)
        return self.oracle(encoded, self.kinds[rows], self.spatial[rows]).argmax(1)

    @torch.no_grad()
    def scores(self, scenes: Tensor, tokens: Tensor, lengths: Tensor) -> Tensor:
        slots, counts = torch.arange(self.size, device=DEVICE), self.counts[scenes, None]
        rows = self.first[scenes, None] + slots.minimum(counts - 1)
        scores = self.guesser(tokens, lengths, self.kinds[rows], self.spatial[rows])
        return scores.where(slots < counts, -torch.inf)

    def converse(
        self, word: Callable, image: Tensor, rows: Tensor, rounds: int, length: int, shrinks: bool
    ) -> tuple[Tensor, Tensor, list[tuple[Tensor, ...]]]:
        """If it `shrinks`, a game leaves the batch when its question ends. Else it is masked."""
        writer, count, lstm = self.writer, len(rows), self.writer.lstm
        from_word, from_image = lstm.weight_ih_l0.chunk(2, 1)
        table = writer.embed @ from_word.T  # a token's share of the gates is then a look-up
        bias = F.linear(image, from_image, lstm.bias_ih_l0 + lstm.bias_hh_l0)
        blank = bias.new_zeros(count, lstm.hidden_size)
        state, notes = writer.step(table[writer.start] + bias, blank, blank), []
        questions = rows.new_zeros(count, rounds, length)
        answers, games = rows.new_zeros(count, rounds), torch.arange(count, device=DEVICE)
        for turn in range(rounds):
            writing = questions[:, turn - 1, 0] != 0 if turn else games >= 0
            for place in range(length):
                if not shrinks:
                    said, log_prob, *after = word(table, bias, *state)
                    notes.append((games, log_prob, state[1], writing))
                    questions[:, turn, place] = said * writing
                    state = [
                        x.where(writing[:, None], old) for x, old in zip(after, state, strict=True)
                    ]
                elif len(left := writing.nonzero()[:, 0]):
                    inputs = [each.index_select(0, left) for each in (bias, *state)]
                    said, log_prob, *after = word(table, *inputs)
                    notes.append((left, log_prob, inputs[2], writing[left]))
                    questions[left, turn, place] = said
                    state = [
                        old.index_copy(0, left, x) for x, old in zip(after, state, strict=True)
                    ]
                writing = questions[:, turn, place] != 0
            answers[:, turn] = self.answer(questions[:, turn], rows)
            state = writer.step(F.embedding(writer.words + answers[:, turn], table) + bias, *state)
        return questions, answers, notes


def training(
    inputs: tuple[Team, WordScenes, WordOracle, Rewarded, int],
    mode: Mode,
    shrinks: bool,
    recites: bool,
    chunk: int,
) -> Callable[[], None]:
    """If it `recites`, games are played without a gradient, and then read by the fused LSTM."""
    games, (settings, length) = Games(*inputs[:3]), inputs[3:]
    writer = games.writer
    word = torch.compile(writer.word, dynamic=shrinks) if mode.compiled else writer.word
    weights = [weight for weight in writer.parameters() if weight.requires_grad]
    rate = settings.learning_rate
    optimiser = torch.optim.Adam(weights, rate, fused=True, capturable=mode.graphed)

    def loss(count: int) -> Tensor:
        scenes = torch.randint(len(games.counts), (count,), device=DEVICE)
        targets = (torch.rand(count, device=DEVICE) * games.counts[scenes]).long()
        image = writer.image(F.normalize(games.features[scenes]))
        with torch.set_grad_enabled(not recites):
            rows = games.first[scenes] + targets
            *said, notes = games.converse(word, image, rows, settings.rounds, length, shrinks)
        tokens, heard, written = joined(*said, writer.words)
        tokens = tokens if mode.graphed else tokens[:, : int(written.max())]
        won = (games.scores(scenes, tokens, heard).argmax(1) == targets).float()
        if recites:
            (game, log_probs, states), real = writer.recite(image, tokens, written), 1
        else:
            game, log_probs, states, real = map(torch.cat, zip(*notes, strict=True))
        advantages = real * (won[game] - writer.critic(states.detach())[:, 0])
        error = advantages.square().sum() / (settings.rounds * length)
        return (error - advantages.detach() @ log_probs) / settings.batch

    parts = [min(chunk, settings.batch - start) for start in range(0, settings.batch, chunk)]
    update = mode.capture(lambda: descend(optimiser, map(loss, parts)))

    def run() -> None:
        for _ in range(settings.steps):
            update()

    return run
