from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulation import Workload, eight_gpu_nodes, ideal, random_grid, simulate

from unswayed.runners.cluster.policy import Demand, Node, Replica, decide, next_starts


def demand(model, gpus=1, seconds=1000, **keys):
    return Demand(model, gpus, **{"jobs": 100, "seconds": seconds, "load_seconds": 60} | keys)


@pytest.mark.parametrize(("seconds", "replicas"), [(100, 1), (130, 2), (250, 4), (10_000, 8)])
def test_a_model_gets_as_many_replicas_as_repay_their_load(seconds, replicas):
    assert len(decide(eight_gpu_nodes(1), [demand("m", seconds=seconds)], []).start) == replicas


def test_there_are_never_more_replicas_than_jobs():
    assert len(decide(eight_gpu_nodes(1), [demand("m", seconds=1e6, jobs=3)], []).start) == 3


def test_a_large_model_goes_first_and_small_ones_fill_the_rest():
    demands = [demand("small", 1, 5000), demand("large", 4, 500)]
    assert [model for model, _ in decide(eight_gpu_nodes(1), demands, []).start] == ["large"] + ["small"] * 4


def test_small_replicas_make_way_for_a_large_model_that_would_end_late_and_nothing_takes_their_place():
    nodes, demands = eight_gpu_nodes(2), [demand("small", 1, 2000), demand("large", 8, 300)]
    running = [Replica(n, "small", f"n{n % 2}", 1) for n in range(16)]
    stopped = decide(nodes, demands, running).stop
    assert len(stopped) == 8
    assert len({n % 2 for n in stopped}) == 1
    draining = [replace(r, stopping=r.id in stopped) for r in running if r.id not in stopped[:5]]
    assert (decide(nodes, demands, draining).start, decide(nodes, demands, draining).stop) == ([], [])
    assert [model for model, _ in decide(nodes, demands, [r for r in draining if not r.stopping]).start] == [
        "large"
    ]


def test_a_model_gets_the_accelerator_that_it_asks_for():
    nodes = [Node("fast", 1, accelerator="H100"), Node("slow", 1, accelerator="A10G")]
    demands = [demand("any", seconds=5000), demand("choosy", accelerator="H100")]
    assert sorted(decide(nodes, demands, []).start) == [("any", "slow"), ("choosy", "fast")]


def test_a_model_without_gpus_takes_a_whole_node_that_has_none():
    nodes = [Node("head", 0, cpus=0), Node("gpu", 8, 64), Node("cpu", 0, 16)]
    assert decide(nodes, [demand("a", 0), demand("b", 0, 10)], []).start == [("a", "cpu")]


def test_a_node_on_which_a_model_keeps_failing_is_avoided_while_there_is_another():
    nodes, failing = [Node("bad", 1), Node("good", 1)], demand("m", avoid=frozenset(["bad"]))
    assert decide(nodes, [failing], []).start == [("m", "good")]
    assert decide(nodes[:1], [failing], []).start == [("m", "bad")]


def test_the_next_models_are_expected_on_the_nodes_that_will_be_free_first():
    nodes = [Node("late", 1), Node("soon", 1), Node("large", 2)]
    running = [Replica(0, "slow", "late", 1), Replica(1, "ending", "soon", 1), Replica(2, "two", "large", 2)]
    demands = [demand("slow", 1, 900), demand("two", 2, 50), demand("pair", 2, 5)]
    demands += [demand(name, 1, seconds) for name, seconds in (("last", 10), ("second", 20), ("first", 30))]
    expected = [("first", "soon"), ("pair", "large"), ("second", "late")]
    assert list(next_starts(nodes, demands, running)) == expected


def test_a_model_starts_where_its_weights_were_fetched():
    nodes, there = [Node("a", 1), Node("b", 1)], demand("there", seconds=50, fetched_on=frozenset("b"))
    assert decide(nodes, [there], []).start == [("there", "b")]
    assert decide(nodes[1:], [demand("longer", seconds=60), there], []).start == [("there", "b")]


@given(st.lists(st.sampled_from([1, 2, 4, 8]), max_size=3), st.integers(0, 99), st.integers(1, 8))
def test_any_grid_ends_and_no_node_is_ever_overfull(sizes, seed, models):
    nodes = [Node(str(n), gpus) for n, gpus in enumerate([8, *sizes])]
    grid = random_grid(seed, models, jobs=10)
    seconds, loads = simulate(nodes, grid, tick=10)
    assert set(loads) == {model.name for model in grid}
    assert seconds >= ideal(grid, sum(node.gpus for node in nodes))


def test_models_that_share_one_gpu_load_once_each():
    _, loads = simulate([Node("only", 1)], [Workload(name, 1, 60, 10, 50) for name in "abc"])
    assert loads == {"a": 1, "b": 1, "c": 1}


@pytest.mark.slow
def test_a_hundred_models_on_1024_gpus_end_within_115_percent_of_the_ideal():
    grid = random_grid(0, models=100, jobs=1000)
    assert simulate(eight_gpu_nodes(128), grid, tick=15)[0] <= 1.15 * ideal(grid, 1024)
