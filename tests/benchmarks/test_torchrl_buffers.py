import pytest
import torch

from benchmarks.torchrl_buffers import ExtendAndSample, Iterate, Populate, Sample

SAMPLERS = Iterate.axes["sampler"]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_memmap_and_tensor_storage_give_the_same_batch(output_of, sampler):
    memmap, tensor = output_of(Sample, "memmap", sampler), output_of(Sample, "tensor", sampler)
    assert (tensor["state"].shape, tensor["camera"]["pixels"].shape) == ((256, 5), (256, 3, 32, 32))
    assert torch.equal(memmap["camera"]["pixels"], tensor["camera"]["pixels"])


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_iterating_draws_the_same_last_batch_as_sampling(output_of, sampler):
    assert torch.equal(output_of(Iterate, "list", sampler)["state"], output_of(Sample, "list", sampler)["state"])


def test_slices_are_8_runs_within_an_episode_each(output_of):
    episodes = output_of(Sample, "tensor", "slice")["episode"].view(8, 32)
    assert (episodes == episodes[:, :1]).all()
    assert len(episodes.unique()) > 1


@pytest.mark.parametrize(
    ("storage", "sampler"), [("list", "random"), ("memmap", "prioritised"), ("tensor", "without_replacement")]
)
def test_every_call_populates_empty_buffers(set_up, storage, sampler):
    workload = set_up(Populate, storage, sampler)
    assert [len(buffer) for buffer in workload.buffers] == [0] * Populate.time_populate.ops
    workload.time_populate("cpu", storage, sampler)
    assert all(torch.equal(buffer[399]["state"], workload.rows["state"][399]) for buffer in workload.buffers)


@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_100_rounds_fill_a_million_rows_without_compiling(set_up, mode):
    workload = set_up(ExtendAndSample, 1_000_000, mode)
    assert len(workload.buffer) == 0
    with torch.compiler.set_stance("fail_on_recompile"):
        samples = torch.stack(workload.time_extend_and_sample("cpu", 1_000_000, mode))
    assert (len(workload.buffer), samples.shape) == (1_000_000, (100, 3, 1))
    assert torch.isin(samples, workload.rows).all()
    assert len(samples.unique()) > 250
