// The checker's own kernels. They move and compare bytes, and know nothing about rounding.
// Blocks have 256 threads, and lengths count 16-byte words unless they say otherwise.
#include <stdint.h>

using u32 = uint32_t;
using u64 = unsigned long long;

constexpr u32 BLOCK = 256, WORDS_PER_THREAD = 4;

// A block owns WORDS_PER_THREAD adjacent rows of BLOCK words.
#define EACH_WORD(i, end)                                            \
    _Pragma("unroll") for (u32 row = 0; row < WORDS_PER_THREAD; ++row) \
        if (const u32 i = (blockIdx.x * WORDS_PER_THREAD + row) * BLOCK + threadIdx.x; i < (end))

// A sweep's position lives on the device, so that a graph can be replayed. Each kernel reads one
// field and writes the other, and so its blocks do not race.
struct Cursor {
    u32 next, current;
};

// `words` is the length of `out`; `x` is four times as long. A chunk has 2^shift inputs and one poison.
extern "C" __global__ void count_up(uint4 *x, uint4 *out, u32 words, Cursor *cursor, const uint8_t *poisons, u32 shift) {
    const u32 first = cursor->next, poison = poisons[first >> shift] * 0x01010101u;
    if (blockIdx.x == 0 && threadIdx.x == 0) cursor->current = first;
    EACH_WORD(i, words * 4) {
        const u32 input = first + i * 4;
        x[i] = make_uint4(input, input + 1, input + 2, input + 3);
    }
    if (const u32 i = blockIdx.x * BLOCK + threadIdx.x; i < words) out[i] = make_uint4(poison, poison, poison, poison);
}

// steps[0] counts the entries after it. An entry is an input, shifted left by 8, and its output.
extern "C" __global__ void note_steps(const uint4 *__restrict__ out, u32 words, Cursor *cursor, u64 *steps, u32 most) {
    const u32 first = cursor->current;
    if (blockIdx.x == 0 && threadIdx.x == 0) cursor->next = first + words * 16;
    const uint8_t *bytes = reinterpret_cast<const uint8_t *>(out);
    u32 changed = 0;
    EACH_WORD(i, words) {
        const uint4 word = out[i];
        const u32 before = bytes[u64(i) * 16 - (i > 0)] * 0x01010101u;
        const bool level = ((word.x ^ before) | (word.y ^ before) | (word.z ^ before) | (word.w ^ before)) == 0;
        changed |= u32(!level || i == 0) << row;
    }
    if (!changed) return;
    EACH_WORD(i, words) {
        if (!(changed >> row & 1) || *static_cast<volatile u64 *>(steps) > most) continue;
#pragma unroll 1
        for (u32 at = i * 16; at != i * 16 + 16; ++at) {
            if (at > 0 && bytes[at] == bytes[at - 1]) continue;
            if (const u64 slot = atomicAdd(steps, 1); slot < most) steps[slot + 1] = u64(first + at) << 8 | bytes[at];
        }
    }
}

// A block for each span of bytes between two edges, and a thread for each byte value.
extern "C" __global__ void tally(const uint8_t *out, const u32 *edges, u32 *counts, u32 *earliest) {
    __shared__ u32 count[BLOCK], first[BLOCK];
    count[threadIdx.x] = 0;
    first[threadIdx.x] = ~0u;
    __syncthreads();
    for (u32 at = edges[blockIdx.x] + threadIdx.x; at < edges[blockIdx.x + 1]; at += BLOCK) {
        atomicAdd(&count[out[at]], 1);
        if (at < first[out[at]]) atomicMin(&first[out[at]], at);
    }
    __syncthreads();
    counts[blockIdx.x * BLOCK + threadIdx.x] = count[threadIdx.x];
    earliest[blockIdx.x * BLOCK + threadIdx.x] = first[threadIdx.x];
}

extern "C" __global__ void repeat(uint4 *__restrict__ out, u32 words, const uint4 *__restrict__ tile, u32 period) {
    EACH_WORD(i, words) out[i] = tile[i % period];
}

// 0x80 in each byte where the two differ.
__device__ u32 differing(u32 a, u32 b) { return (((a ^ b) & 0x7F7F7F7Fu) + 0x7F7F7F7Fu | (a ^ b)) & 0x80808080u; }

// `tiles` holds two tiles. found[0] counts the bytes that match neither, and found[1] is the first.
extern "C" __global__ void differences(const uint4 *__restrict__ out, u32 words, const uint4 *__restrict__ tiles,
                                       u32 period, u64 *found) {
    u32 count = 0;
    u64 first = ~0ull;
    EACH_WORD(i, words) {
        const uint4 got = out[i], one = tiles[i % period], other = tiles[period + i % period];
        const u32 wrong[4] = {differing(got.x, one.x) & differing(got.x, other.x), differing(got.y, one.y) & differing(got.y, other.y),
                              differing(got.z, one.z) & differing(got.z, other.z), differing(got.w, one.w) & differing(got.w, other.w)};
        if (!(wrong[0] | wrong[1] | wrong[2] | wrong[3])) continue;
#pragma unroll
        for (u32 part = 0; part < 4; ++part) {
            count += __popc(wrong[part]);
            if (wrong[part]) first = min(first, u64(i) * 16 + part * 4 + (__ffs(wrong[part]) - 1) / 8);
        }
    }
    if (!count) return;
    atomicAdd(found, count);
    if (first < *static_cast<volatile u64 *>(found + 1)) atomicMin(found + 1, first);
}
