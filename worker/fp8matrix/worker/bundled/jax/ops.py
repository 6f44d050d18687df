"""Each op as JAX's users write it. These functions are also printed as reproducers."""

import jax
import jax.numpy as jnp


def cast(x, dtype):
    return x.astype(dtype)


def copy_contiguous(x):
    return jnp.copy(x)


def copy_fill(value, out):
    return jnp.full_like(out, value)


def copy_concat(x, y):
    return jnp.concatenate([x, y], axis=-1)


def compare_eq(x, y):
    return x == y


def compare_ne(x, y):
    return x != y


def compare_lt(x, y):
    return x < y


def compare_le(x, y):
    return x <= y


def compare_gt(x, y):
    return x > y


def compare_ge(x, y):
    return x >= y


def compare_maximum(x, y):
    return jnp.maximum(x, y)


def compare_minimum(x, y):
    return jnp.minimum(x, y)


def compare_isnan(x):
    return jnp.isnan(x)


def compare_where(ids, x, y):
    return jnp.where(ids, x, y)


def index_select(x, ids, axis):
    return jnp.take(x, ids, axis)


def index_gather(x, ids, axis):
    return jnp.take_along_axis(x, ids, axis)


def index_scatter(x, ids, axis, out):
    return jnp.put_along_axis(out, ids, x, axis, inplace=False)


def index_add(x, ids, axis, out):
    return out.at[(slice(None),) * axis + (ids,)].add(x)


def index_scatter_add(x, ids, axis, out):
    places = list(jnp.indices(ids.shape, sparse=True))
    places[axis] = ids
    return out.at[tuple(places)].add(x)


def arith_add(x, y):
    return x + y


def arith_sub(x, y):
    return x - y


def arith_mul(x, y):
    return x * y


def arith_div(x, y):
    return x / y


def arith_pow(x, y):
    return x**y


def arith_affine(x, mul, add):
    return x * mul + add


def arith_elu(x, alpha):
    return jax.nn.elu(x, alpha)


def arith_neg(x):
    return -x


def arith_abs(x):
    return jnp.abs(x)


def arith_sign(x):
    return jnp.sign(x)


def arith_sqrt(x):
    return jnp.sqrt(x)


def arith_ceil(x):
    return jnp.ceil(x)


def arith_floor(x):
    return jnp.floor(x)


def arith_round(x):
    return jnp.round(x)


def arith_exp(x):
    return jnp.exp(x)


def arith_log(x):
    return jnp.log(x)


def arith_sin(x):
    return jnp.sin(x)


def arith_cos(x):
    return jnp.cos(x)


def arith_tanh(x):
    return jnp.tanh(x)


def arith_sqr(x):
    return jnp.square(x)


def arith_recip(x):
    return jnp.reciprocal(x)


def arith_erf(x):
    return jax.scipy.special.erf(x)


def arith_normcdf(x):
    return jax.scipy.special.ndtr(x)


def arith_sigmoid(x):
    return jax.nn.sigmoid(x)


def arith_silu(x):
    return jax.nn.silu(x)


def arith_relu(x):
    return jax.nn.relu(x)


def arith_gelu_tanh(x):
    return jax.nn.gelu(x, approximate=True)


def arith_gelu_erf(x):
    return jax.nn.gelu(x, approximate=False)
