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

// In a sweep, a block owns one row of `out` and the four rows of `x` that are converted into it.
static_assert(WORDS_PER_THREAD == sizeof(u32));

// What one stream of a sweep keeps on the device, so that a graph can be replayed.
struct Lane {
    u32 first[2];  // The first input in `x`. A turn reads one and writes the other, so its blocks do not race.
    u32 seams[1];  // One for each block, where it meets the block before. They are 0 between turns.
};

// A chunk has 2^shift inputs and one poison.
__device__ void prepare(uint4 *x, uint4 *out, u32 first, const uint8_t *poisons, u32 shift) {
    EACH_WORD(i, ~0u) x[i] = make_uint4(first + i * 4, first + i * 4 + 1, first + i * 4 + 2, first + i * 4 + 3);
    const u32 poison = poisons[first >> shift] * 0x01010101u;
    out[blockIdx.x * BLOCK + threadIdx.x] = make_uint4(poison, poison, poison, poison);
}

extern "C" __global__ void count_up(uint4 *x, uint4 *out, Lane *lane, const uint8_t *poisons, u32 shift, u32 first) {
    if (blockIdx.x == 0 && threadIdx.x == 0) lane->first[0] = first;
    prepare(x, out, first, poisons, shift);
}

// steps[0] counts the entries after it. An entry is an input, shifted left by 8, and its output.
__device__ void note(u64 *steps, u32 most, u32 input, u32 output) {
    if (const u64 slot = atomicAdd(steps, 1); slot < most) steps[slot + 1] = u64(input) << 8 | output;
}

// Notes where `out` changes, and prepares the next inputs. One kernel does both, since launches bound a sweep.
extern "C" __global__ void turn(uint4 *x, uint4 *out, Lane *lane, const uint8_t *poisons, u32 shift, u32 odd,
                                u64 *steps, u32 most) {
    __shared__ uint8_t lasts[BLOCK];
    const u32 i = blockIdx.x * BLOCK + threadIdx.x, first = lane->first[odd], next = first + gridDim.x * BLOCK * 16;
    const uint4 word = out[i];
    const u32 head = word.x & 0xFF, tail = word.w >> 24;

    // A neighbouring block may have poisoned its bytes by now, so whichever comes second to a seam compares.
    const bool ends = threadIdx.x == BLOCK - 1;
    const u32 seam = blockIdx.x + ends, mine = 0x100 | (ends ? tail : head);
    const bool at_seam = (ends || threadIdx.x == 0) && seam > 0 && seam < gridDim.x;
    const u32 theirs = at_seam ? atomicExch(&lane->seams[seam], mine) : 0;

    if (i == 0) lane->first[!odd] = next;
    prepare(x, out, next, poisons, shift);
    lasts[threadIdx.x] = tail;
    __syncthreads();

    if (theirs) lane->seams[seam] = 0;
    if (theirs && theirs != mine) note(steps, most, first + seam * BLOCK * 16, (ends ? theirs : mine) & 0xFF);
    if (i == 0) note(steps, most, first, head);
    u32 before = threadIdx.x ? lasts[threadIdx.x - 1] : head;
    const u32 level = before * 0x01010101u;
    if (!((word.x ^ level) | (word.y ^ level) | (word.z ^ level) | (word.w ^ level))) return;
    if (*static_cast<volatile u64 *>(steps) > most) return;
    const u32 parts[4] = {word.x, word.y, word.z, word.w};
#pragma unroll
    for (u32 at = 0; at < 16; ++at) {
        const u32 output = parts[at / 4] >> at % 4 * 8 & 0xFF;
        if (output != before) note(steps, most, first + i * 16 + at, output);
        before = output;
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

// A stretch of bytes that repeats a tile of `period` words. Its first word and its last may lie partly outside it.
struct Stretch {
    uint8_t *bytes;
    u64 size;

    __device__ uint4 *words() const { return reinterpret_cast<uint4 *>(u64(bytes) & ~15ull); }
    __device__ u32 count() const { return (u64(bytes) % 16 + size + 15) / 16; }
    // Of a byte of a word, from the start of the stretch. One before the start wraps, and so is past the size.
    __device__ u64 place(u32 word, u32 byte) const { return u64(word) * 16 + byte - u64(bytes) % 16; }
};

#define STRETCH uint8_t *bytes, u64 size, const uint4 *__restrict__ tile, u32 period, u32 width, u64 *found

extern "C" __global__ void fill(STRETCH) {
    const Stretch stretch{bytes, size};
    EACH_WORD(i, stretch.count()) {
        if (i > 0 && i + 1 < stretch.count()) {
            stretch.words()[i] = tile[i % period];
            continue;
        }
#pragma unroll 1
        for (u32 byte = 0; byte < 16; ++byte) {
            const u64 place = stretch.place(i, byte);
            if (place < size) bytes[place] = reinterpret_cast<const uint8_t *>(tile + i % period)[byte];
        }
    }
}

// found[0] counts the elements of `width` bytes that differ from the tile's, and found[1] is where the first starts.
extern "C" __global__ void differences(STRETCH) {
    const Stretch stretch{bytes, size};
    u32 count = 0;
    u64 first = ~0ull;
    EACH_WORD(i, stretch.count()) {
        const uint4 got = stretch.words()[i], want = tile[i % period];
        const u64 low = u64(got.y ^ want.y) << 32 | (got.x ^ want.x), high = u64(got.w ^ want.w) << 32 | (got.z ^ want.z);
        if (!(low | high)) continue;
#pragma unroll 1
        for (u32 byte = 0; byte < 16; byte += width) {
            const u64 place = stretch.place(i, byte);
            if (place >= size || !((byte < 8 ? low : high) >> byte % 8 * 8 << (64 - width * 8))) continue;
            ++count;
            first = min(first, place);
        }
    }
    if (!count) return;
    atomicAdd(found, count);
    if (first < *static_cast<volatile u64 *>(found + 1)) atomicMin(found + 1, first);
}

// In the rest, a thread takes elements or bytes in place of words.

extern "C" __global__ void swap(uint8_t *buffer, const u64 *offsets, uint8_t *elements, u32 width, u32 count) {
    EACH_WORD(i, count) for (u32 byte = 0; byte < width; ++byte) {
        const uint8_t old = buffer[offsets[i] + byte];
        buffer[offsets[i] + byte] = elements[i * width + byte];
        elements[i * width + byte] = old;
    }
}

extern "C" __global__ void copy_bytes(uint8_t *to, const uint8_t *from, u32 size) { EACH_WORD(i, size) to[i] = from[i]; }
