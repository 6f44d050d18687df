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


def jitted(function):
    return jax.jit(function, static_argnames="dtype")


def spread(scale, x, block):
    return jnp.repeat(scale.astype(jnp.float32), block, axis=1)[:, : x.shape[1]]


def in_blocks(x, block):
    return jnp.pad(x, ((0, 0), (0, -x.shape[1] % block))).reshape(len(x), -(-x.shape[1] // block), block)


def amax(x, axis=None):
    return jnp.abs(x.astype(jnp.float32)).max(axis)


def scale_for(largest, dtype):
    return jnp.maximum(largest, 1e-12) / float(jnp.finfo(dtype).max)


def quantize(x, scale, dtype):
    largest = float(jnp.finfo(dtype).max)
    return jnp.clip(x.astype(jnp.float32) / scale, -largest, largest).astype(dtype)


def quantize_block128(x, scale, dtype):
    return quantize(x, spread(scale, x, 128), dtype)


def quantize_mx(x, scale, dtype):
    """By the reciprocal, since the scale 00 is subnormal in f32, and XLA may flush it."""
    inverse = ((254 - scale.view(jnp.uint8).astype(jnp.int32)) << 23).view(jnp.float32)
    return quantize(x.astype(jnp.float32) * spread(inverse, x, 32), 1.0, dtype)


def quantize_tensor_dynamic(x, dtype):
    scale = scale_for(amax(x), dtype)
    return quantize(x, scale, dtype), scale


def quantize_row_dynamic(x, dtype):
    scale = scale_for(amax(x, 1), dtype)[:, None]
    return quantize(x, scale, dtype), scale


def quantize_block128_dynamic(x, dtype):
    scale = scale_for(amax(in_blocks(x, 128), 2), dtype)
    return quantize_block128(x, scale, dtype), scale


def quantize_mx_dynamic(x, dtype):
    largest = amax(in_blocks(x, 32), 2)
    exponent = jnp.maximum((largest.view(jnp.int32) >> 23) - (jnp.finfo(dtype).maxexp - 1), 0)
    scale = jnp.where(jnp.isnan(largest), 0xFF, exponent).astype(jnp.uint8)
    return quantize_mx(x, scale, dtype), scale


def dequantize(x, scale, dtype):
    return (x.astype(jnp.float32) * scale).astype(dtype)


def dequantize_block128(x, scale, dtype):
    return dequantize(x, spread(scale, x, 128), dtype)


def dequantize_mx(x, scale, dtype):
    return dequantize(x, spread(scale, x, 32), dtype)


@jax.jit
def matmul(a, b, scale_a, scale_b):
    sums = jax.lax.dot_general(a, b, (([1], [1]), ([], [])), preferred_element_type=jnp.float32)
    return (sums * scale_a * scale_b.T).astype(jnp.bfloat16)


def by_blocks(a, b, scale_a, scale_b, block):
    a, b = in_blocks(a, block), in_blocks(b, block)
    sums = jax.lax.dot_general(a, b, (([2], [2]), ([1], [1])), preferred_element_type=jnp.float32)
    scales = scale_a.astype(jnp.float32).T[:, :, None] * scale_b.astype(jnp.float32).T[:, None, :]
    return (sums * scales).sum(axis=0).astype(jnp.bfloat16)


@jax.jit
def matmul_block128(a, b, scale_a, scale_b):
    return by_blocks(a, b, scale_a, scale_b, 128)


@jax.jit
def matmul_block128x128(a, b, scale_a, scale_b):
    return by_blocks(a, b, scale_a, jnp.repeat(scale_b, 128, axis=0)[: b.shape[0]], 128)


@jax.jit
def matmul_mx(a, b, scale_a, scale_b):
    return by_blocks(a, b, scale_a, scale_b, 32)
