"""What `irkit.compile` promises, beyond the numbers of single ops."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import irkit
from irkit.kernels import cores, library
from irkit.ops.base import Fact
from irkit.runtime.native import executor, methods
from irkit.runtime.native.tile_ops.base import HostOp
from tests.runtime.networks import TOLERANCE, Net, assert_close, kernels, steps

BACKENDS = pytest.mark.parametrize("backend", ["numba", "reference"])


def doubler(*shape):
    net = Net()
    return net.finished(net.add("Multiply", net.parameter("x", shape), net.const([2.0]), name="double"))


@BACKENDS
def test_inputs_of_any_type_and_order_are_cast(backend):
    network, x = irkit.compile(doubler(2, 3), backend=backend), np.arange(6).reshape(2, 3)
    unaligned = np.frombuffer(b"\0" + x.astype("f4").tobytes(), "f4", offset=1).reshape(2, 3)
    forms = [
        x,
        x.astype("u1"),
        x.astype(">f8"),
        np.asfortranarray(x, "f4"),
        x.astype("f4")[:, ::-1].copy()[:, ::-1],
        unaligned,
    ]
    for form in [*forms, x.tolist(), [x], {"x": x}]:
        assert network(form)[0].tolist() == [[0, 2, 4], [6, 8, 10]]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((3, 2)), r"'x' has the shape \[2,3\], but the data has \[3,2\]"),
        (np.zeros((2, 3), complex), "real numbers"),
        ([[1, 2, 3], [4]], "not an array"),
        ({"y": np.zeros((2, 3))}, "no input named 'y'"),
        (None, "No data was given for 'x'"),
    ],
)
def test_wrong_input_is_named(x, message):
    with pytest.raises(irkit.IrkitError, match=message):
        irkit.run(doubler(2, 3), x)


@pytest.mark.parametrize(
    "options", [{"precision": "int8"}, {"threads": 0}, {"backend": "gpu"}, {"outputs": ["dubble"]}, {"outputs": 3}]
)
def test_wrong_options_are_refused(options):
    with pytest.raises(irkit.IrkitError):
        irkit.compile(doubler(2), **options)


@BACKENDS
def test_a_result_is_the_callers(backend):
    net, x = Net(), np.ones(40, np.float32)
    given = net.parameter("x", (40,))
    network = irkit.compile(net.finished(net.add("Abs", given, name="size"), given, net.const([1.0])), backend=backend)
    first = network(x)
    for position in range(3):
        first[position][:] = 7
    assert [network(-2 * x)[position][0] for position in range(3)] == [2, -2, 1]
    assert (first["size"] == 7).all() and (x == 1).all()


@pytest.mark.parametrize("keep", [lambda y: y, lambda y: y[1:].T, memoryview, lambda y: np.frombuffer(y.data, "f4")])
def test_a_large_result_is_reused_only_when_no_view_of_it_is_left(keep):
    network, ones = irkit.compile(doubler(600, 600)), np.ones((600, 600), np.float32)
    kept = [keep(network(value * ones)[0]) for value in range(4)]
    places = {network(9 * ones)[0].ctypes.data for _ in range(4)}
    assert [np.unique(each).tolist() for each in kept] == [[0], [2], [4], [6]]
    assert len(places) == 1


def test_results_answer_to_names_and_positions():
    model = doubler(2)
    model.port(model.outputs[0].ref).names = ("twice", "other")
    result = irkit.run(model, [1, 2])
    assert list(result) == ["twice"]
    assert result["twice"] is result["other"] is result["double"] is result[0] is result[-1]
    for key in ("thrice", 1):
        with pytest.raises(KeyError) as caught:
            result[key]
        assert isinstance(caught.value, irkit.IrkitError)


def test_a_value_that_fusion_would_hide_can_be_asked_for():
    net = Net()
    inner = net.conv(net.input(1, 8, 5, 5), 8)
    model = net.finished(net.add("ReLU", net.add("Add", inner, net.per_channel(inner)), name="last"))
    wanted = [model.tensor_name(inner), "last"]
    result = irkit.run(model, net.feed, outputs=wanted)
    assert list(result) == wanted and result[0].min() < 0
    assert_close(result, irkit.run(model, net.feed, outputs=wanted, backend="reference"), TOLERANCE)


def test_a_static_network_has_no_python_and_no_copy_between_its_layers():
    net = Net()
    x = net.conv(net.input(1, 3, 16, 16), 32, 3)
    left, right = net.add_many("Split", x, net.const(1), num_splits=2)
    joined = net.add("Concat", net.conv(left, 16), net.conv(right, 24), axis=1)
    network = net.agrees(net.add("ReduceMean", net.conv(joined, 16), net.const([2, 3])))
    assert not any(isinstance(step, HostOp) for step in steps(network, net.feed))
    assert not {"copy", "transpose"} & set(kernels(network, net.feed)[1:-1])


def dynamic_model():
    net = Net()
    y = net.add("ReLU", net.conv(net.parameter("x", (-1, 16, -1, -1)), 24, 3))
    return net.finished(net.add("SoftMax", net.pool("MaxPool", net.conv(y, 24, 3, groups=24), 1, 1), axis=1))


def test_new_shapes_need_no_new_kernel_and_plans_are_bounded(monkeypatch):
    model = dynamic_model()
    asked, load = set(), library.load
    monkeypatch.setattr(library, "load", lambda wanted: (asked.update(wanted), load(asked)))
    network = irkit.compile(model)
    loaded = set(asked)
    for size in [*range(1, executor.MOST_PLANS + 4), 40]:
        x = Net(size).values((1 + size % 2, 16, size, size + 1))
        assert_close(network(x), irkit.run(model, x, backend="reference"), TOLERANCE)
    assert asked == loaded
    assert network._executor.plans.cache_info().currsize == executor.MOST_PLANS


def test_a_wrong_dynamic_shape_never_reaches_a_kernel():
    net = Net()
    model = net.finished(net.add("Add", net.parameter("a", (-1,)), net.parameter("b", (-1,)), name="sum"))
    with pytest.raises(irkit.IrkitError, match="'sum'"):
        irkit.run(model, [np.zeros(3), np.zeros(4)])


def test_convolution_after_a_shape_that_depends_on_data():
    net = Net()
    x, size = net.input(1, 8, 6, 6), net.parameter("size", (4,), np.int64)
    shaped = net.add("Reshape", x, size, special_zero=False, output=Fact((1, 8, -1, -1), np.float32))
    model = net.finished(net.conv(shaped, 16, 3))
    network = irkit.compile(model)
    for sizes in ([1, 8, 4, 9], [1, 8, 12, 3]):
        feed = {**net.feed, "size": sizes}
        assert_close(network(feed), irkit.run(model, feed, backend="reference"), TOLERANCE)


def test_memory_stays_flat():
    network, x = irkit.compile(dynamic_model()), np.ones((1, 16, 9, 9), np.float32)
    for _ in range(1100):  # Python 3.10 gives a function a cache of its own at its 1,024th call
        network(x)
    tracemalloc.start()
    for _ in range(1000):
        network(x)
    gc.collect()  # also empties the lists in which Python keeps freed tuples
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 4000  # less than any one object for each run


@BACKENDS
def test_fp16_rounds_weights_and_each_layer_but_not_sums(backend):
    net = Net()
    total = net.add("MatMul", net.input(values=[[2048, 1, 1, 1, 1]]), net.const(np.full((5, 1), 1.0001, np.float32)))
    large = net.add("Multiply", total, net.const([64.0]))
    result = irkit.run(
        net.finished(total, net.add("Multiply", large, net.const([1 / 64]))), net.feed, "fp16", backend=backend
    )
    assert (result[0].item(), result[1].item()) == (2052, np.inf)


@BACKENDS
def test_fp16_rounds_an_index_in_a_float_and_leaves_integers_and_shapes_alone(backend):
    net = Net()
    x = net.input(values=np.arange(4100)[None] == 4097)
    index = net.add_many("TopK", x, net.const(1), axis=1, mode="max", sort="value")[1]
    size = net.add("Convert", net.add("ShapeOf", x), destination_type="f32")
    held = net.add("Convert", index, destination_type="f32")
    model = net.finished(index, held, net.add("Add", size, net.const([1.0])))
    result = irkit.run(model, net.feed, "fp16", backend=backend)
    assert (result[0].item(), result[1].item(), result[2].tolist()) == (4097, 4096, [2, 4101])


def test_denormals_count_as_zero_only_inside_a_run():
    tiny = np.full(4, 1e-40, np.float32)
    assert np.abs(irkit.run(doubler(4), tiny)[0]).max() <= 2.1e-40
    assert (tiny * np.float32(2)).all()


def test_tuning_is_remembered(tmp_path, monkeypatch):
    net = Net()
    y = net.conv(net.input(1, 16, 12, 12), 16, 3)
    library.load(executor.possible_kernels(irkit.compile(net.finished(y))._executor._graph))
    monkeypatch.setenv("IRKIT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(methods, "_EVICTING_BYTES", 64)
    chosen = kernels(net.agrees(tune=True), net.feed)
    monkeypatch.setattr(methods, "_seconds", lambda _: pytest.fail("timed again"))
    assert kernels(irkit.compile(net.model, tune=True), net.feed) == chosen


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pod/cpu.max": "150000 100000", "pod/job/cpu.max": "max 100000"}, [2]),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, [4]),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_container_quotas_are_read(files, expected, tmp_path):
    for name, text in {**files, "membership": "0::/pod/job\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.container_quotas(tmp_path, tmp_path / "membership") == expected


def test_default_threads_follow_affinity(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: {0, 2, 5}, raising=False)
    monkeypatch.setattr(cores, "container_quotas", lambda *_: [8])
    assert cores.usable_cores() == 3
    monkeypatch.setattr(cores, "container_quotas", lambda *_: [8, 2])
    assert cores.usable_cores() == 2


def test_an_input_of_dynamic_rank_takes_any_shape():
    model = doubler()
    model.layers[0].attributes["shape"] = "..."
    network = irkit.compile(model)
    assert [network(np.ones(shape))[0].sum() for shape in [(3,), (2, 2), (1, 2, 5)]] == [6, 8, 20]


def test_a_network_gives_back_its_memory_without_the_cycle_collector():
    net = Net()
    joined = net.add("Concat", net.conv(net.input(1, 8, 9, 9), 8, 3), net.input(1, 4, 9, 9), axis=1)
    gc.disable()
    try:
        network = net.agrees(net.conv(net.add("Sin", joined), 8))
        weights = weakref.ref(network._executor.plan(list(net.feed.values())).program.assembly.constants[0].memory.base)
        del network
        assert weights() is None
    finally:
        gc.enable()
