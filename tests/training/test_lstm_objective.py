import math

import pytest
import torch

from larm.training.lstm import objective
from larm.training.lstm.network import Network

LENGTHS, LABELS = torch.tensor([6, 1, 4]), torch.tensor([2, 0, 1])
EXPLORED = torch.tensor([[1, 0, 1, 0, 0, 1], [1, 1, 0, 0, 0, 0], [0, 1, 1, 1, 0, 1]]).bool()


def logits():
    generator = torch.Generator().manual_seed(0)
    shapes = (3, 6), (3, 6, 3)
    return [
        torch.randn(s, generator=generator, dtype=torch.double).requires_grad_() for s in shapes
    ]


def loss(stop_logits, class_logits, explored=None):
    log_stops = objective.log_stop_distribution(stop_logits, LENGTHS, explored)
    return objective.loss(log_stops, class_logits, LABELS, time_penalty=0.07)


@pytest.mark.parametrize("explored", [None, EXPLORED])
def test_the_loss_is_the_sum_over_stopping_points(explored):
    stop_logits, class_logits = (tensor.detach() for tensor in logits())
    for text, found in enumerate(loss(stop_logits, class_logits, explored).tolist()):
        length = int(LENGTHS[text])
        stops = [
            0
            if explored is not None and explored[text, at]
            else float(stop_logits[text, at].sigmoid())
            for at in range(length - 1)
        ] + [1]
        chances = [stops[at] * math.prod(1 - stop for stop in stops[:at]) for at in range(length)]
        right = class_logits[text].softmax(1)[:, LABELS[text]].tolist()
        likelihood = sum(chance * right[at] for at, chance in enumerate(chances))
        steps = sum(chance * (at + 1) for at, chance in enumerate(chances))
        assert sum(chances) == pytest.approx(1)
        assert found == pytest.approx(0.07 * steps - math.log(likelihood))


@pytest.mark.parametrize("explored", [None, EXPLORED])
def test_the_gradient_matches_finite_differences(explored):
    assert torch.autograd.gradcheck(lambda *both: loss(*both, explored), logits())


def test_extreme_logits_and_long_texts_stay_finite():
    stop_logits = torch.full((1, 3000), 80.0, requires_grad=True)
    log_stops = objective.log_stop_distribution(stop_logits, torch.tensor([3000]))
    total = objective.loss(log_stops, torch.tensor([200.0, 0]).expand(1, 3000, 2), LABELS[2:], 0.01)
    total.backward()
    assert total.item() == pytest.approx(200.01)
    assert stop_logits.grad.isfinite().all()


def test_padding_changes_neither_loss_nor_gradient():
    network, vectors = Network(4, 5, 3, 3, seed=0), torch.linspace(-9, 9, 36).sin().view(1, 9, 4)

    def results(given):
        states = network.states(given)
        log_stops = objective.log_stop_distribution(network.stop_logits(states), torch.tensor([4]))
        total = objective.loss(log_stops, network.predictor(states), LABELS[:1], 0.1)
        return total, *torch.autograd.grad(total, list(network.parameters()))

    torch.testing.assert_close(results(vectors), results(vectors[:, :4]))


def test_algorithm_1_draws_from_the_stop_distribution_by_its_seed():
    stop_logits, lengths = logits()[0].detach()[2:].expand(20_000, 6), LENGTHS[2:].expand(20_000)
    first, again = (
        objective.sample_stops(stop_logits, lengths, torch.Generator().manual_seed(1)) for _ in "ab"
    )
    expected = objective.log_stop_distribution(stop_logits[:1], lengths[:1]).exp()[0].tolist()
    assert torch.equal(first, again)
    assert (torch.bincount(first - 1, minlength=6) / 20_000).tolist() == pytest.approx(
        expected, abs=0.01
    )
