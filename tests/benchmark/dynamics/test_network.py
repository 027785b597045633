import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from unswayed import InputError
from unswayed.benchmark.dynamics.network import Network, solve

PAIR = [[0, 1], [1, 0]]


def random_weights(generator, agents, density):
    weights = generator.uniform(0.2, 1, (agents, agents)) * (generator.random((agents, agents)) < density)
    np.fill_diagonal(weights, 0)
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)


@given(st.integers(0, 10**6), st.integers(2, 7), st.sampled_from([0, 0.5, 1]))
def test_the_equilibrium_is_where_long_iteration_ends(seed, agents, stubborn_share):
    generator = np.random.default_rng(seed)
    stubbornness = generator.uniform(0.2, 1, agents) * (generator.random(agents) < stubborn_share)
    retention = generator.choice([0.2, 0.4, 0.6, 1], agents, p=[0.3, 0.3, 0.3, 0.1])
    network = Network.of(random_weights(generator, agents, 0.4), stubbornness, retention)
    end = network.simulate(np.eye(agents), 600)[-1]
    assert network.equilibrium(np.eye(agents)) == pytest.approx(end, abs=1e-6)
    assert network.influence() == pytest.approx(end.mean(axis=0), abs=1e-6)


def test_one_round_by_hand():
    rounds = Network.of(PAIR, [0.2, 1], 0.4).simulate(np.eye(2), 1)
    assert rounds[1].ravel() == pytest.approx([0.2 + 0.8 * 0.4, 0.8 * 0.6, 0, 1])


def test_with_no_stubbornness_the_slower_agent_weighs_more_in_the_consensus():
    assert Network.of(PAIR, 0, [0.5, 0]).equilibrium(np.eye(2)).ravel() == pytest.approx([2 / 3, 1 / 3] * 2)


def test_an_isolated_agent_keeps_its_belief():
    network = Network.of([[0, 1, 0], [1, 0, 0], [0, 0, 0]], 0, 0.4)
    assert network.equilibrium(np.eye(3))[2].tolist() == [0, 0, 1]


def test_beliefs_that_go_round_for_ever_have_no_equilibrium():
    with pytest.raises(InputError, match="for ever"):
        Network.of(PAIR, 0, 0).equilibrium(np.eye(2))
    triangle = Network.of((1 - np.eye(3)) / 2, 0, 0)
    assert triangle.equilibrium(np.eye(3)) == pytest.approx(np.full((3, 3), 1 / 3))


@pytest.mark.parametrize(
    ("weights", "stubbornness", "message"),
    [
        ([[0, 1], [0.9, 0]], 0.2, "agent 1's weights sum to 0.9"),
        ([[0.5, 0.5], [1, 0]], 0.2, "agent 0 gives weight to itself"),
        ([[0, np.nan], [1, 0]], 0.2, "at least 0"),
        ([[0, 1]], 0.2, "square"),
        (PAIR, 1.2, "from 0 to 1"),
        (PAIR, [0.1] * 3, "each of the 2 agents"),
    ],
)
def test_bad_parameters_are_refused(weights, stubbornness, message):
    with pytest.raises(InputError, match=message):
        Network.of(weights, stubbornness, 0.4)


@pytest.mark.parametrize("psi", [0.7, 1 - 1e-6])
@pytest.mark.parametrize("shape", ["random", "cycle"])
def test_large_systems_are_solved_as_a_dense_solver_would(shape, psi):
    generator, identity = np.random.default_rng(0), np.eye(400)
    links = psi * (
        random_weights(generator, 400, 0.02) if shape == "random" else np.roll(identity, 1, axis=0)
    )
    expected = np.linalg.solve(identity - links, identity[3])
    assert solve(sparse.csr_array(links), identity[3]) == pytest.approx(expected, rel=1e-6, abs=1e-10)
