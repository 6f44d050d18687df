// Elementwise kernels. Any grid works.
#pragma once
#include "fp8.cuh"

#define KERNEL extern "C" __global__ void

// `layout` holds the shape and then each operand's strides. It is null when all are contiguous.
#define SHAPED u64 numel, u32 rank, const u64 *layout

#define EACH(i, first, end) \
    _Pragma("unroll 1") for (u64 i = (first) + blockIdx.x * u64(blockDim.x) + threadIdx.x; i < (end); i += gridDim.x * u64(blockDim.x))

static __device__ __noinline__ u64 strided_offset(u64 i, u32 rank, const u64 *layout, u32 operand) {
    const u64 *strides = layout + (operand + 1) * rank;
    u64 offset = 0;
#pragma unroll 1
    for (u32 axis = rank - 1; axis > 0; --axis) {
        const u64 rest = i / layout[axis];
        offset += (i - rest * layout[axis]) * strides[axis];
        i = rest;
    }
    return offset + i * strides[0];
}

template <class T, int N>
struct alignas(sizeof(T) * N) Vector {
    T lanes[N];
};

template <int N, class T>
DEVICE bool is_aligned(const T *pointer) {
    return u64(pointer) % (sizeof(T) * N) == 0;
}

// Moved as one word, since the compiler would split a struct of bytes.
template <int BYTES> struct Word;
template <> struct Word<2> { using type = uint16_t; };
template <> struct Word<4> { using type = u32; };
template <> struct Word<8> { using type = uint2; };
template <> struct Word<16> { using type = uint4; };

template <int N, class T>
DEVICE Vector<T, N> load(const T *from, u64 vector) {
    const auto word = reinterpret_cast<const typename Word<sizeof(T) * N>::type *>(from)[vector];
    Vector<T, N> loaded;
    memcpy(&loaded, &word, sizeof word);
    return loaded;
}

template <int N, class Out, class F, class... In>
DEVICE void store(Out *to, u64 vector, F f, Vector<In, N>... in) {
    Vector<Out, N> result;
#pragma unroll
    for (int lane = 0; lane < N; ++lane) result.lanes[lane] = f(in.lanes[lane]...);
    typename Word<sizeof(Out) * N>::type word;
    memcpy(&word, &result, sizeof word);
    reinterpret_cast<decltype(word) *>(to)[vector] = word;
}

template <class T>
struct Operand {
    const T *data;
    u32 position;  // Which of the layout's stride lists is its own.
};

template <class... T>
constexpr __device__ int widest() {
    int most = 1;
    ((most = sizeof(T) > most ? sizeof(T) : most), ...);
    return most;
}

template <class Out, class F, class... In>
DEVICE void map(SHAPED, Out *out, F f, Operand<In>... in) {
    constexpr int N = 16 / widest<Out, In...>();
    const u64 vectors = !layout && (is_aligned<N>(out) && ... && is_aligned<N>(in.data)) ? numel / N : 0;
    EACH(vector, 0, vectors) store<N>(out, vector, f, load<N>(in.data, vector)...);
    EACH(i, vectors * N, numel) out[i] = f(in.data[layout ? strided_offset(i, rank, layout, in.position) : i]...);
}

// Not inlined, so that it is compiled once for hundreds of kernels.
template <class Out>
static __device__ __noinline__ void look_up(const u8 *x, Out *out, SHAPED, const Out *table) {
    __builtin_assume(__isShared(table));
    map(numel, rank, layout, out, [&](u8 code) { return table[code]; }, Operand<u8>{x, 0});
}

template <class Out, class In, class F>
DEVICE void unary(const In *x, Out *out, SHAPED, F f) {
    if constexpr (sizeof(In) == 1) {
        // A block computes the 256 answers once, so that any function runs at the speed of memory.
        __shared__ Out table[256];
#pragma unroll 1
        for (u32 code = threadIdx.x; code < 256; code += blockDim.x) {
            In input;
            memcpy(&input, &code, 1);
            table[code] = to<Out>(f(widen(input)));
        }
        __syncthreads();
        look_up(reinterpret_cast<const u8 *>(x), out, numel, rank, layout, table);
    } else {
        map(numel, rank, layout, out, [=](In input) { return to<Out>(f(widen(input))); }, Operand<In>{x, 0});
    }
}

#define UNARY(T, OUT, NAME, EXPRESSION)                                          \
    KERNEL NAME##_##T(const T *xs, OUT *out, SHAPED) {                           \
        unary(xs, out, numel, rank, layout, [](float x) { return EXPRESSION; }); \
    }

// The expression sees the operands as the floats `x` and `y`, and as they are stored in `a` and `b`.
#define BINARY(T, OUT, NAME, EXPRESSION)                                   \
    KERNEL NAME##_##T(const T *xs, const T *ys, OUT *out, SHAPED) {        \
        const auto f = [](T a, T b) -> OUT {                               \
            const float x = widen(a), y = widen(b);                        \
            return EXPRESSION;                                             \
        };                                                                 \
        map(numel, rank, layout, out, f, Operand<T>{xs, 0}, Operand<T>{ys, 1}); \
    }
