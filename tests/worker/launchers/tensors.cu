// A launcher on the tensors of torch's stable ABI. It copies on the host.
#include <torch/csrc/stable/tensor.h>

#include <optional>

using torch::stable::Tensor;

__global__ void touch(char *out) { *out = 1; }

void copy_rows(Tensor &out, const Tensor &x, std::optional<Tensor> bias, std::optional<long> times) {
    STD_TORCH_CHECK(x.stride(-1) == 1 || x.size(-1) < 2, "the last axis must be dense");
    STD_TORCH_CHECK(!bias && times == 1 && x.dim() == 2);
    STD_TORCH_CHECK(x.scalar_type() == torch::headeronly::ScalarType::Float8_e4m3fn);
    STD_TORCH_CHECK(out.scalar_type() == torch::headeronly::ScalarType::Byte);
    char *to = (char *)out.data_ptr(), *from = (char *)x.data_ptr();
    for (long row = 0; row < x.size(0); ++row) memcpy(to + row * x.size(1), from + row * x.stride(0), x.size(1));
    touch<<<1, 1>>>(to);
}
