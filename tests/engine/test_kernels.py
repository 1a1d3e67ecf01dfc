"""Each kernel set that this processor runs, against stock ggml and against numpy."""

import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard
from scipy.special import expit, ndtr

import vevo2
from support import DATA, relative_error, seeded, threads_for
from vevo2 import _engine
from vevo2.runtime.device import Device
from vevo2.runtime.job import Job
from vevo2.runtime.storage import STORAGE_TYPES
from vevo2.stages.flow import FlowPrompt

OURS = [name for name in _engine.kernel_sets() if name != "stock"]
DEVICES = {name: Device("cpu", threads_for(name), name).handle for name in _engine.kernel_sets()}

pytestmark = pytest.mark.parametrize("kernels", OURS)
shapes = st.tuples(st.integers(1, 100), st.integers(1, 6).map(lambda n: 32 * n), st.integers(1, 30))


def linear(kernels, storage, weight, x, bias=None, activation="none", device=None, precise=False):
    tensors = {"weight": (weight, storage)} | ({} if bias is None else {"bias": (bias, "f32")})
    specs = [_engine.WeightSpec(n, t, *v.shape, n == "weight") for n, (v, t) in tensors.items()]
    weights = _engine.Weights(device or DEVICES[kernels], specs, precise)
    for name, (values, stored_as) in tensors.items():
        weights.upload(name, _engine.convert(values, stored_as))
    return _engine.apply_linear(weights, x, activation)


# As docs/gguf.md gives it.
SIGN_BITS = 0xF39CC0605CEDC834_9E3779B97F4A7C15
ROTATION = hadamard(128) * [1 - 2 * (SIGN_BITS >> i & 1) for i in range(128)] / 128**0.5


def unrotated(rows):
    return (rows.reshape(-1, 128) @ ROTATION).reshape(rows.shape)


def rounded(weight, storage):
    stored = _engine.convert(weight, storage).reshape(len(weight), -1)
    if storage == "q8_h":
        return unrotated(gguf.dequantize(stored, gguf.GGMLQuantizationType.Q8_0))
    return gguf.dequantize(stored, gguf.GGMLQuantizationType[storage.upper()]).astype(np.float64)


@pytest.mark.parametrize("storage", [name for name in STORAGE_TYPES if name != "q8_h"])
@given(shapes, st.booleans())
def test_product_equals_stock(kernels, storage, shape, precise):
    """On inputs that every format holds exactly, only the order of the sums may differ."""
    rows, columns, tokens = shape
    precise |= storage == "f16"  # the fast form rounds the weights anew: see the next test
    random = np.random.default_rng(shape)
    weight, bias = random.standard_normal((rows, columns), "f4"), random.random((1, rows), "f4")
    x = random.integers(-25, 26, (tokens, columns // 32, 32)).astype(np.float32)
    x[:, :, :2] = 127, 0
    x = (x * 2.0 ** random.integers(-6, 3, (tokens, columns // 32, 1))).reshape(tokens, -1)
    ours, stock = (
        linear(name, storage, weight, x, bias, precise=precise) for name in (kernels, "stock")
    )
    assert np.abs(ours - stock).max() < 1e-5 * np.abs(x).max() * columns**0.5


@given(shapes, st.sampled_from([1e-6, 1, 1e4]))
def test_f16_as_integers_is_about_as_fine_as_f16(kernels, shape, size):
    rows, columns, tokens = shape
    random = np.random.default_rng(shape)
    weight = random.standard_normal((rows, columns), "f4")
    x = size * random.standard_normal((tokens, columns), "f4")
    bound = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weight, axis=1))
    error = np.abs(linear(kernels, "f16", weight, x) - x @ rounded(weight, "f16").T)
    assert (error < 2**-11 * bound / columns**0.5 * 2).all()


@given(shapes, st.sampled_from([1e-6, 1, 1e4]), st.sampled_from([1, 1000]), st.booleans())
def test_q8_h_is_as_fine_beside_an_outlier(kernels, shape, size, outlier, on_stock):
    rows, columns, tokens = shape[0], 4 * shape[1], shape[2]
    random = np.random.default_rng(shape)
    weight = random.standard_normal((rows, columns), "f4")
    x = size * random.standard_normal((tokens, columns), "f4")
    x[:, 5] *= outlier
    on_stock &= size == 1  # ggml keeps its inputs' scales in f16, whose range is small
    assert relative_error(rounded(weight, "q8_h"), weight) < 0.01
    found = linear("stock" if on_stock else kernels, "q8_h", weight, x)
    typical = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weight, axis=1)) / columns**0.5
    assert (np.abs(found - x @ rounded(weight, "q8_h").T) < 5 * 0.01 * typical).all()


def test_q8_h_has_no_bias(kernels):
    random = np.random.default_rng(0)
    weight, x = random.standard_normal((256, 4096), "f4"), random.standard_normal((256, 4096), "f4")
    errors = linear(kernels, "q8_h", weight, x) - x @ rounded(weight, "q8_h").T
    assert abs(errors.mean()) < 0.05 * errors.std()


def test_q8_h_does_not_overflow_where_rotated_rows_line_up(kernels):
    """Rows of extreme values after the rotation, each times itself and its opposite."""
    random, column = np.random.default_rng(0), np.arange(128)
    patterns = [column >= 0, column % 16 == 3, column % 32 < 17, column == 7, column // 16 == 1]
    patterns += [random.random(128) < share for share in np.linspace(0.05, 1, 27)]
    rotated = np.concatenate([patterns, patterns * random.choice([-1, 1], (32, 128))])
    weight = unrotated(np.concatenate([rotated, -rotated, 0 * rotated[:1]])).astype("f4")
    lengths = np.linalg.norm(weight, axis=1)
    error = np.abs(linear(kernels, "q8_h", weight, weight) - weight @ weight.T)
    assert (error <= 0.02 * np.outer(lengths, lengths)).all()


@pytest.mark.parametrize("storage", ["q8_0", "q4_0"])
@pytest.mark.parametrize("precise", [False, True])
def test_rounding_is_about_as_fine_as_stock(kernels, storage, precise):
    random = np.random.default_rng(0)
    weight, x = random.standard_normal((96, 1024), "f4"), random.standard_normal((500, 1024), "f4")
    x[250:, ::37] *= 50  # outliers, as trained models have
    exact = x @ rounded(weight, storage).T
    ours, stock = (linear(name, storage, weight, x, precise=precise) for name in (kernels, "stock"))
    gaussian_allowance = 1.5 if (kernels, storage, precise) == ("avx2", "q8_0", False) else 1.02
    for half, allowance in (slice(250), gaussian_allowance), (slice(250, None), 1.05):
        stocks = relative_error(stock[half], exact[half])
        assert relative_error(ours[half], exact[half]) < allowance * stocks


@pytest.mark.parametrize("storage", ["f16", "q8_0", "q4_0"])
@pytest.mark.parametrize("precise", [False, True])
def test_extreme_values_do_not_overflow(kernels, storage, precise):
    random = np.random.default_rng(0)
    signs = np.concatenate([[[1] * 64, [-1] * 64], random.choice([-1, 1], (62, 64))])
    sparse = signs * (random.random(signs.shape) < np.linspace(0.05, 1, 64)[:, None])
    weight, x = signs.astype("f4"), np.concatenate([signs, sparse, 0 * signs[:1]]).astype("f4")
    exact = x @ rounded(weight, storage).T
    assert np.abs(linear(kernels, storage, weight, x, precise=precise) - exact).max() < 1


@pytest.mark.parametrize("storage", STORAGE_TYPES)
def test_a_token_does_not_depend_on_its_neighbours_or_the_threads(kernels, storage):
    random = np.random.default_rng(0)
    weight, x = random.standard_normal((128, 2048), "f4"), random.standard_normal((331, 2048), "f4")
    together = linear(kernels, storage, weight, x, activation="swiglu")
    for part in slice(1), slice(5, 12), slice(320, None):
        alone = linear(
            None, storage, weight, x[part], None, "swiglu", Device("cpu", 1, kernels).handle
        )
        assert np.array_equal(alone, together[part])


@pytest.mark.parametrize(("name", "gate"), [("gelu", ndtr), ("silu", expit)])
def test_activation(kernels, name, gate):
    x = np.concatenate([np.linspace(-12, 12, 3200), np.outer([-1, 1], np.logspace(1, 16, 16)).flat])
    x = x.astype(np.float32).reshape(-1, 32)
    found = linear(kernels, "f32", np.eye(32, dtype="f4"), x, activation=name)
    np.testing.assert_allclose(found, x * gate(x.astype(np.float64)), rtol=1e-6, atol=1e-6)


@pytest.mark.slow
def test_stages_equal_stock(kernels, monkeypatch, speech):
    """Long enough for several prefill chunks and several chunks of the softmax."""
    golden, random = np.load(DATA / "mini.npz"), np.random.default_rng(0)
    ids, codes = random.integers(0, 1400, 601), np.tile(golden["a_codes"], 3)
    noise = random.standard_normal((4 * len(codes), 128), np.float32)

    def outputs(name, storage):
        monkeypatch.setenv("VEVO2_KERNELS", name)
        model = vevo2.load("mini", storage=storage, threads=threads_for(name))
        assert model.describe()["kernels"] == name
        prompt, pipeline = FlowPrompt(golden["a_codes"], golden["a_mel"]), model._pipeline
        return (
            model.ar.logits(ids),
            pipeline.whisper.encode(speech, Job()),
            pipeline.flow.generate(prompt, codes, noise, Job(steps=2)),
            _engine.predict_spectrum(
                pipeline.vocoder.load(Job()), 6, golden["a_mel"], Job().callbacks("vocoder")
            ),
        )

    exact = outputs("stock", "f32")
    for storage, tolerance in ("f32", 1e-4), ("f16", 5e-3):
        for ours, stock in zip(outputs(kernels, storage), exact, strict=True):
            assert relative_error(ours, stock) < tolerance
    # Two roundings to 8 bits differ from each other, so each is held against the exact result.
    rounded_outputs = outputs(kernels, "q8_0"), outputs("stock", "q8_0")
    for ours, stock, wanted in zip(*rounded_outputs, exact, strict=True):
        assert relative_error(ours, wanted) < 1.25 * relative_error(stock, wanted)


def test_q8_h_is_as_close_as_q8_0_on_a_trained_flow_model(kernels, monkeypatch):
    monkeypatch.setenv("VEVO2_KERNELS", kernels)
    golden = np.load(DATA / "mini.npz")
    prompt = FlowPrompt(golden["a_codes"], golden["a_mel"])

    def mels(storage):
        pipeline = vevo2.load("mini", storage=storage)._pipeline
        targets = golden["flow_codes"], golden["b_codes"]
        return np.concatenate([pipeline.mel(prompt, c, Job(seeded(), steps=2), 0) for c in targets])

    exact = mels("f32")
    assert relative_error(mels("q8_h"), exact) < relative_error(mels("q8_0"), exact)


def test_decoding_equals_stock(kernels, monkeypatch):
    def codes(name):
        monkeypatch.setenv("VEVO2_KERNELS", name)
        options = seeded(top_k=1, min_new_tokens=150, max_new_tokens=150)
        model = vevo2.load("mini", storage="f32", threads=threads_for(name))
        texts = ["Good morning.", "Good night to you."]
        return [c.tolist() for c in model.generate_content_style(texts, "john", options=options)]

    assert codes(kernels) == codes("stock")
