"""Each op as PyTorch's users write it. These functions are also printed as reproducers."""

import torch
import torch.nn.functional as F


def compiled(function):
    return torch.compile(function, fullgraph=True, dynamic=True)


def cast(x, dtype):
    return x.to(dtype)


def copy_contiguous(x):
    return x.clone()


def copy_strided(x):
    return x.contiguous()


def copy_rows(x, out):
    out.copy_(x)


def copy_fill(value, out):
    out.fill_(value)


def copy_fill_strided(value, out):
    out.fill_(value)


def copy_concat(x, y):
    return torch.cat([x, y], dim=-1)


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
    return torch.maximum(x, y)


def compare_minimum(x, y):
    return torch.minimum(x, y)


def compare_isnan(x):
    return torch.isnan(x)


def compare_where(ids, x, y):
    return torch.where(ids, x, y)


def index_select(x, ids, axis):
    return x.index_select(axis, ids)


def index_gather(x, ids, axis):
    return x.gather(axis, ids)


def index_scatter(x, ids, axis, out):
    out.scatter_(axis, ids, x)


def index_add(x, ids, axis, out):
    out.index_add_(axis, ids, x)


def index_scatter_add(x, ids, axis, out):
    out.scatter_add_(axis, ids, x)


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
    return F.elu(x, alpha)


def arith_neg(x):
    return -x


def arith_abs(x):
    return torch.abs(x)


def arith_sign(x):
    return torch.sign(x)


def arith_sqrt(x):
    return torch.sqrt(x)


def arith_ceil(x):
    return torch.ceil(x)


def arith_floor(x):
    return torch.floor(x)


def arith_round(x):
    return torch.round(x)


def arith_exp(x):
    return torch.exp(x)


def arith_log(x):
    return torch.log(x)


def arith_sin(x):
    return torch.sin(x)


def arith_cos(x):
    return torch.cos(x)


def arith_tanh(x):
    return torch.tanh(x)


def arith_erf(x):
    return torch.erf(x)


def arith_sigmoid(x):
    return torch.sigmoid(x)


def arith_relu(x):
    return torch.relu(x)


def arith_sqr(x):
    return torch.square(x)


def arith_recip(x):
    return torch.reciprocal(x)


def arith_normcdf(x):
    return torch.special.ndtr(x)


def arith_silu(x):
    return F.silu(x)


def arith_gelu_tanh(x):
    return F.gelu(x, approximate="tanh")


def arith_gelu_erf(x):
    return F.gelu(x)
