import importlib
import os
import pathlib
import runpy
import traceback
import types

import pytest

load = importlib.import_module if os.environ.get("ERRWRAP_REQUIRE_EXTRAS") else pytest.importorskip
jax, jnp = load("jax"), load("jax.numpy")

PATH = pathlib.Path(__file__).parent.parent / "examples" / "jax_backend.py"
example = types.SimpleNamespace(**runpy.run_path(str(PATH)))
ROWS = jnp.array([[1.0, 2.0], [-1.0, 9.0], [3.0, 4.0], [5.0, 6.0]])


def mixed_types(x):
    scale = 1
    if x > 0:
        scale, label = 0.5, x
    else:
        label = -x
    while scale < x:
        scale *= 2
        if scale > 20:
            return -1.0
    return scale + label


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (example.huber, [(0.5,), (-3.0,), (2.0,)]),
        (example.collatz_steps, [(1,), (27,)]),
        (example.capped_sum, [(ROWS, 1.0), (ROWS, 10.0), (ROWS, 1000.0)]),
        (example.first_over, [(ROWS, 5.0), (ROWS, 100.0)]),
        (example.staged(mixed_types), [(-2.0,), (3.0,), (99.0,)]),
    ],
)
def test_jit_gives_the_results_of_eager_execution(function, calls):
    compiled = jax.jit(function)
    for arguments in calls:
        assert jnp.allclose(compiled(*arguments), function(*arguments))


def test_grad_goes_through_branches_and_scans():
    assert [float(jax.jit(jax.grad(example.huber))(x)) for x in (0.5, -3.0)] == [0.5, -1.0]
    gradient = jax.jit(jax.grad(example.capped_sum))(ROWS, 10.0)
    assert gradient.tolist() == [[2, 4], [0, 0], [6, 8], [0, 0]]


def test_vmap_gives_each_item_its_own_path():
    assert jax.vmap(example.collatz_steps)(jnp.arange(1, 8)).tolist() == [0, 1, 7, 2, 5, 8, 16]


def test_a_shape_error_in_a_staged_loop_shows_the_users_expression():
    with pytest.raises(TypeError, match="incompatible shapes") as caught:
        jax.jit(example.mismatched)(ROWS)
    (frame,) = [frame for frame in traceback.extract_tb(caught.tb) if frame.filename == str(PATH)]
    assert frame == traceback.extract_tb(caught.tb)[-1] and frame.name == "mismatched"
    assert PATH.read_text().splitlines()[frame.lineno - 1][frame.colno : frame.end_colno] == "total + row"
